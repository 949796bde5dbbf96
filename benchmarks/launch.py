"""From starting a program to its first result on screen."""

import shutil
import sys
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.report import Row
from benchmarks.terminal import Terminal
from benchmarks.workload import EXPLORER, LEGEND, MODEL, OFFLINE, SENTENCE, app, last_layer, script


def rows(folder, peers, repeats):
    # sft-cli follows the cache's link to a blob, and then refuses its name.
    with TemporaryDirectory() as scratch:
        yield from _rows(shutil.copy(folder / "model.safetensors", scratch), peers, repeats)


def _rows(weights, peers, repeats):
    def command(*arguments):
        return lambda: Terminal(list(arguments), env=OFFLINE)

    programs = {
        "tree": (lambda: app("model"), "c_attn"),
        "tokens": (lambda: app("tokens"), "2215"),
        "attention": (lambda: app("attention"), LEGEND),
        "attention command": (command(EXPLORER, "attention", MODEL, SENTENCE, *last_layer(MODEL)), LEGEND),
        "attention API": (command(*script(sys.executable, "ours", "attention", SENTENCE)), "DONE"),
        "plain tokens": (command(*script(sys.executable, "plain", "tokens", SENTENCE)), "DONE"),
        "plain": (command(*script(sys.executable, "plain", "attention", SENTENCE)), "DONE"),
    }
    if peers:
        programs["sft"] = command(str(peers / "sft"), weights), "c_attn"
        programs["lens"] = command(*script(str(peers / "python"), "TransformerLens", "attention", SENTENCE)), "DONE"

    # The programs take turns, so that a drift in the machine's speed touches them alike. The first turn warms caches.
    turns = [{name: seconds_to(*program) for name, program in programs.items()} for _ in range(repeats + 1)][1:]
    seconds = {name: median(turn[name] for turn in turns) for name in programs}

    yield Row("Launch to a browsable tree", "app", seconds["tree"], "s", "sft-cli", seconds.get("sft"), 2)
    yield Row("Launch to tokens", "app", seconds["tokens"], "s", "plain", seconds["plain tokens"], 3)
    for way, name in (("app", "attention"), ("command", "attention command"), ("Python", "attention API")):
        yield Row("Launch to attention", way, seconds[name], "s", "plain", seconds["plain"], 1)
        yield Row("Launch to attention", way, seconds[name], "s", "TransformerLens", seconds.get("lens"), 2)


def seconds_to(start, marker):
    with start() as terminal:
        return terminal.wait_for(marker) - terminal.started
