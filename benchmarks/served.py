"""From starting a program to its first attention picture, while `explorer serve` holds the model."""

import sys
from statistics import median

from benchmarks.launch import seconds_to
from benchmarks.report import Row
from benchmarks.terminal import Terminal
from benchmarks.workload import EXPLORER, LAST_LAYER, LEGEND, MODEL, OFFLINE, SENTENCE, app, script


def rows(folder, peers, repeats):
    programs = {
        "app": (lambda: app("attention"), LEGEND),
        "command": (lambda: Terminal([EXPLORER, "attention", MODEL, SENTENCE, *LAST_LAYER], env=OFFLINE), LEGEND),
        "plain": (lambda: Terminal(script(sys.executable, "plain", "attention", SENTENCE), env=OFFLINE), "DONE"),
    }
    with Terminal([EXPLORER, "serve", MODEL], env=OFFLINE) as server:
        server.wait_for("ready")
        turns = [{name: seconds_to(*program) for name, program in programs.items()} for _ in range(repeats + 1)][1:]
    seconds = {name: median(turn[name] for turn in turns) for name in programs}
    for way in ("app", "command"):
        yield Row("Launch to attention, with a server", way, seconds[way], "s", "plain", seconds["plain"], 6)
