"""The lens's first screen, and the speed of generation."""

import sys
from statistics import median

from benchmarks.long_text import in_script
from benchmarks.report import Row
from benchmarks.script import NEW_TOKENS
from benchmarks.workload import LEGEND, MODEL, STORY, app, fetch_model, in_command, named, text_of


def rows(folder, peers, repeats):
    texts = [text_of(256, folder, seed) for seed in range(repeats)]
    plain, _ = in_script(sys.executable, "plain lens", texts)
    yield Row("256 tokens: key to the lens's first screen", "app", _lens_in_app(texts), "s", "plain", plain, 10)

    yield from generation_rows(MODEL, repeats)
    yield from generation_rows("HuggingFaceTB/SmolLM2-135M", repeats, 1.5)


def generation_rows(model, repeats, target=2):
    fetch_model(model)
    theirs, _ = in_script(sys.executable, "plain generation", [STORY] * repeats, model, STORY)
    ours = {
        "app": _generation_in_app(model, repeats),
        "command": in_command("generate", model, [STORY] * repeats),
        "Python": in_script(sys.executable, "our generation", [STORY] * repeats, model, STORY)[0],
    }
    for way, seconds in ours.items():
        yield Row(named(f"Generating {NEW_TOKENS} tokens", model), way, seconds, "s", "model.generate", theirs, target)


def _lens_in_app(texts):
    """Each text has been run for another view, and nothing of its lens is known."""
    seconds = []
    with app("attention") as terminal:
        terminal.wait_for(LEGEND)
        for text in texts:
            terminal.send("3n")
            terminal.paste(text)
            terminal.send("\r")
            terminal.settle(1.5)
            pressed = terminal.send("5")
            terminal.settle(1.5)
            screen = terminal.screen()
            assert "256 tokens" in screen and "divergence" in screen and "earlier text" not in screen
            seconds.append(terminal.chunks[-1][0] - pressed)
    return median(seconds)


def _generation_in_app(model, repeats):
    """Another seed changes nothing in a greedy generation, but makes it a new question."""
    seconds = []
    with app("predict", STORY, model) as terminal:
        terminal.wait_for("next token after")
        terminal.settle(1)
        for seed in range(1, repeats + 1):
            for keys in ("S", "\t\t\t", str(seed), "\r"):
                terminal.send(keys)
                terminal.settle(0.5)
            pressed = terminal.send("g")
            seconds.append(terminal.wait_for("as many tokens", pressed) - pressed)
            terminal.settle(1)
            assert f"{NEW_TOKENS} new tokens" in terminal.screen() and seconds[-1] > 0.1
            terminal.send("u")
            terminal.settle(1)
    return median(seconds)
