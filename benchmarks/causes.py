"""Each of gpt2's 144 heads ablated in turn on 15 tokens, and patched. Ours also does the 12 MLPs."""

import sys
from statistics import median

from benchmarks import estimates
from benchmarks.long_text import in_script
from benchmarks.report import Row
from benchmarks.workload import MODEL, SENTENCE, app

_TEXT = f"<|endoftext|>{SENTENCE}"
_WORK = "Ablating each of 144 heads"


def rows(folder, peers, repeats):
    def seconds(tool, python=sys.executable, times=repeats):
        return in_script(python, tool, [_TEXT] * times, first=_TEXT)[0]

    plain = seconds("plain ablation", times=1)
    lens = seconds("TransformerLens ablation", str(peers / "python"), times=1) if peers else None
    ours = {"app": median(_in_app() for _ in range(min(repeats, 3))), "Python": seconds("our ablation")}
    for way, took in ours.items():
        yield Row(_WORK, way, took, "s", "plain", plain, 5)
        yield Row(_WORK, way, took, "s", "TransformerLens", lens, 5)
    yield Row("Patching them, against ablating", "Python", seconds("our patching") / ours["Python"], "×", limit=1.5)
    text, in_python = estimates.in_python(MODEL, repeats)
    yield from estimates.in_passes(MODEL, "app", estimates.in_app(MODEL, text, min(repeats, 3)), in_python["plain"])


def _in_app():
    with app("causes", _TEXT) as terminal:
        terminal.wait_for("add up to")
        terminal.settle(1)
        pressed = terminal.send("m")
        terminal.wait_for("zeroed", pressed)
        terminal.settle(1.5)
        screen = terminal.screen()
        assert "of 156" in screen and "done" not in screen and "ready" in screen
        return terminal.chunks[-1][0] - pressed
