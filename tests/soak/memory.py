"""Resident memory of real processes, after they have warmed up and again at the end."""

import random

import psutil

from benchmarks.terminal import Terminal
from tests.support.programs import EXPLORER, eventually

EDITS, SWITCHES = 500, 20
_WORDS = ["John", "Mary", "the", "bag", "went", "to", "Paris", "dog", "is", "cute"]
_VIEWS = "3452"


def _megabytes(pid):
    return psutil.Process(pid).memory_info().rss / 1e6


def _edit(terminal, chance, view):
    terminal.send(f"{view}n")
    terminal.paste(" ".join(chance.choices(_WORDS, k=chance.randrange(5, 25))))
    terminal.send("\r")
    terminal.settle(0.12)


def over_edits(model):
    """(what, MB after 100 edits, MB after 500 more)."""
    chance, readings = random.Random(0), []
    with Terminal([*EXPLORER, str(model), "--view", "attention"], (120, 40)) as terminal:
        terminal.wait_for("looks")
        for count in (100, EDITS):
            for edit in range(count):
                _edit(terminal, chance, _VIEWS[edit % len(_VIEWS)])
            terminal.settle(1)
            readings.append([_megabytes(pid) for pid in terminal.pids()])
    return zip(("the app, over edits", "its worker, over edits"), *readings, strict=True)


def over_switches(served, other):
    """Between a model that is served and one that isn't."""
    chance, readings = random.Random(0), []
    with Terminal([*EXPLORER, "serve", str(served)]) as server:
        server.wait_for("ready")
        with Terminal([*EXPLORER, str(served)], (120, 40)) as terminal:
            terminal.wait_for("ready")
            for count in (4, SWITCHES):
                for model in (other, served) * (count // 2):
                    terminal.wait_for("open a model", terminal.send("o"))
                    terminal.send(f"{model}\r")
                    assert eventually(lambda model=model: _is_ready(terminal, model)), terminal.screen()
                    for view in _VIEWS:
                        _edit(terminal, chance, view)
                assert len(terminal.pids()) == 1, "a worker was left behind"
                readings.append([_megabytes(one.process.pid) for one in (terminal, server)])
    return zip(("the app, over switches", "a server, over switches"), *readings, strict=True)


def _is_ready(terminal, model):
    header = terminal.screen().partition("\n")[0]
    return model.name in header and "ready" in header
