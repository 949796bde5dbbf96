"""The lens's first screen, and the speed of generation."""

import sys
from statistics import median

from benchmarks.long_text import in_script
from benchmarks.report import Row
from benchmarks.script import NEW_TOKENS
from benchmarks.workload import LEGEND, SENTENCE, app, text_of

_GENERATION = f"Generating {NEW_TOKENS} tokens"


def rows(folder, peers, repeats):
    texts = [text_of(256, folder, seed) for seed in range(repeats)]
    plain, _ = in_script(sys.executable, "plain lens", texts)
    yield Row("256 tokens: key to the lens's first screen", "app", _lens_in_app(texts), "s", "plain", plain, 10)

    theirs, _ = in_script(sys.executable, "plain generation", [SENTENCE] * repeats)
    ours = {
        "app": _generation_in_app(repeats),
        "Python": in_script(sys.executable, "our generation", [SENTENCE] * repeats)[0],
    }
    for way, seconds in ours.items():
        yield Row(_GENERATION, way, seconds, "s", "model.generate", theirs, 0.9)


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


def _generation_in_app(repeats):
    """Another seed changes nothing in a greedy generation, but makes it a new question."""
    seconds = []
    with app("predict") as terminal:
        terminal.wait_for("next token after")
        for seed in range(1, repeats + 1):
            for keys in ("S", "\t\t\t", str(seed), "\r"):
                terminal.send(keys)
                terminal.settle(0.5)
            pressed = terminal.send("g")
            seconds.append(terminal.wait_for("as many tokens", pressed) - pressed)
            terminal.settle(1)
            assert f"{NEW_TOKENS} new tokens" in terminal.screen() and seconds[-1] > 0.5
            terminal.send("u")
            terminal.settle(1)
    return median(seconds)
