"""Models that nothing was tuned on, with a short text and at their full length. Everything runs once."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics

from tokenizers import Tokenizer

from benchmarks.all_heads import TABLE_DONE
from benchmarks.launch import seconds_to
from benchmarks.questions import DECODING, PASS
from benchmarks.report import Row
from benchmarks.terminal import Terminal
from benchmarks.workload import EXPLORER, LEGEND, OFFLINE, SENTENCE, app, fetch_model

Seconds = dict[str, float]

# Each with its length and the end of its texts. T5 has no limit, but was trained on 512 tokens.
MODELS = {
    "FacebookAI/xlm-roberta-base": (512, " <mask>"),
    "google/flan-t5-base": (512, ""),
    "facebook/bart-large-cnn": (1024, ""),
}
# In the bottom border. A decoder's has another until its text is whole.
_PREDICTED = "entropy"
# In this order: the keys to each page, and what is on screen once it has its answer.
_PAGES = {
    "heads": ("f", TABLE_DONE),
    "embedding": ("2v", "cosines after"),
    "predict": ("4", _PREDICTED),
    "lens": ("5", "layer 11:"),
    "causes": ("6", "MLP"),  # direct effects, or where the model has none an estimate of ablation
}


def rows(folder: Path, peers: Path | None, repeats: int) -> Iterator[Row]:
    for model, (length, end) in MODELS.items():
        yield from _rows(model, length, SENTENCE + end, _prose(length, fetch_model(model), end))


def _rows(model: str, length: int, short: str, full: str) -> Iterator[Row]:
    name = model.partition("/")[2]
    plain_launch, plain = _in_script("plain", model, short, full)
    launch, ours = _in_script("ours", model, short, full)
    app_launch, pages = _in_app(model, short, full, length)
    command = seconds_to(lambda: Terminal([EXPLORER, "attention", model, short], env=OFFLINE), LEGEND)
    for way, seconds in (("app", app_launch), ("command", command), ("Python", launch)):
        yield Row(f"{name}: launch to a result", way, seconds, "s", "plain", plain_launch, 1)

    long, one_pass = f"{name}, {length:,} tokens", plain[1][PASS]
    to_attention = pages.pop(PASS)
    yield Row(f"{long}: to attention", "app", to_attention, "s", "plain", one_pass)
    if DECODING in ours[1]:
        # The encoder's pass is added, since `generate` makes one.
        written = {"app": to_attention + pages.pop("predict"), "Python": ours[1][PASS] + ours[1].pop(DECODING)}
        del ours[0][DECODING]
        for way, seconds in written.items():
            yield Row(f"{long}: to {DECODING}", way, seconds, "s", "model.generate", plain[1][DECODING])
    yield _slowest(long, "app", pages, one_pass)
    yield _slowest(long, "Python", ours[1], one_pass)
    yield _slowest(f"{name}, a sentence", "Python", ours[0], plain[0][PASS])


def _slowest(text: str, way: str, seconds: Seconds, one_pass: float) -> Row:
    work = max(seconds, key=seconds.__getitem__)
    return Row(f"{text}: {work}, the slowest of {len(seconds)}", way, seconds[work], "s", "one plain pass", one_pass)


def _prose(tokens: int, folder: Path, end: str) -> str:
    """Real sentences, from Python's manual, since on random words a decoder never finishes."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    text = SENTENCE
    for word in filter(str.isalpha, topics["execmodel"].split()):
        if len(tokenizer.encode(f"{text} {word}{end}")) <= tokens:
            text += f" {word}"
    assert len(tokenizer.encode(text + end)) == tokens
    return text + end


def _in_script(tool: str, model: str, *texts: str) -> tuple[float, list[Seconds]]:
    """The seconds from launch to a result, and those of each question on each text."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("questions.py")), tool, model, *texts]
    with Terminal(command, env=OFFLINE) as terminal:
        done = terminal.wait_for("DONE")
        terminal.wait_for("] END", done, timeout=600)
        return done - terminal.started, json.loads(terminal.output().splitlines()[-1].removesuffix(b"END"))


def _in_app(model: str, short: str, full: str, length: int) -> tuple[float, Seconds]:
    """The seconds from launch to a result, and those of the full text's pass and then of each page."""
    with app("attention", short, model) as terminal:
        launch = terminal.wait_for(LEGEND) - terminal.started
        terminal.settle(0.5)
        terminal.wait_for("The text is empty", terminal.send("n"))
        pasted = terminal.paste(full)
        seconds = {PASS: terminal.wait_for(LEGEND, terminal.wait_for("running", pasted)) - pasted}
        assert f"{length:,} tokens" in terminal.screen()
        terminal.send("\r")
        for page, (keys, marker) in _PAGES.items():
            terminal.settle(0.5)
            pressed = terminal.send(keys)
            seconds[page] = terminal.wait_for(marker, pressed) - pressed
        return launch, seconds
