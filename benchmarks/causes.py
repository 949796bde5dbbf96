"""Each head ablated in turn on a sentence, and patched. Ours also does the MLPs."""

import sys
from statistics import median

from benchmarks.long_text import in_script
from benchmarks.report import Row
from benchmarks.terminal import Terminal
from benchmarks.workload import EXPLORER, MODEL, OFFLINE, SENTENCE, in_command, named

_TEXT = f"<|endoftext|>{SENTENCE}"


def rows(folder, peers, repeats):
    yield from ablation_rows(MODEL, _TEXT, peers, repeats)
    ablating, patching = (_seconds(tool, MODEL, _TEXT, repeats) for tool in ("our ablation", "our patching"))
    yield Row("Patching them, against ablating", "Python", patching / ablating, "×", limit=1.5)


def ablation_rows(model, text, peers, repeats):
    lens = _seconds("TransformerLens ablation", model, text, 1, str(peers / "python")) if peers else None
    ours = {
        "app": median(_in_app(model, text) for _ in range(min(repeats, 3))),
        "command": in_command("causes", model, [text] * repeats, "--method", "ablation"),
        "Python": _seconds("our ablation", model, text, repeats),
    }
    work = named("Ablating each head", model)
    for way, seconds in ours.items():
        yield Row(work, way, seconds, "s", "TransformerLens", lens, 12)
    if model == MODEL:
        yield Row(work, "Python", ours["Python"], "s", "plain", _seconds("plain ablation", model, text, 1), 5)


def _seconds(tool, model, text, repeats, python=sys.executable):
    return in_script(python, tool, [text] * repeats, model, first=text)[0]


def _in_app(model, text):
    """The app opens on kl, and `s` turns from that to logprob, which is a new sweep."""
    options = ["--view", "causes", "--method", "ablation", "--metric", "kl"]
    with Terminal([EXPLORER, model, text, *options], env=OFFLINE) as terminal:
        terminal.wait_for("zeroed")
        terminal.wait_until_ready()
        pressed = terminal.send("s")
        terminal.wait_for("is an estimate", pressed)
        terminal.wait_until_ready()
        assert "≈" not in terminal.screen()
        return terminal.chunks[-1][0] - pressed
