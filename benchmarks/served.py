"""From starting a program to its first attention picture, while `explorer serve` holds the model."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from statistics import median

from benchmarks.launch import seconds_to
from benchmarks.report import Row
from benchmarks.terminal import Terminal
from benchmarks.workload import (
    EXPLORER,
    LEGEND,
    MODEL,
    OFFLINE,
    SENTENCE,
    STORY,
    app,
    command_seconds,
    fetch_model,
    last_layer,
    named,
    script,
    serving,
    text_of,
)


def rows(folder, peers, repeats):
    programs = {
        "app": (lambda: app("attention"), LEGEND),
        "command": (
            lambda: Terminal([EXPLORER, "attention", MODEL, SENTENCE, *last_layer(MODEL)], env=OFFLINE),
            LEGEND,
        ),
        "plain": (lambda: Terminal(script(sys.executable, "plain", "attention", SENTENCE), env=OFFLINE), "DONE"),
    }
    with serving():
        turns = [{name: seconds_to(*program) for name, program in programs.items()} for _ in range(repeats + 1)][1:]
    seconds = {name: median(turn[name] for turn in turns) for name in programs}
    for way in ("app", "command"):
        yield Row("Launch to attention, with a server", way, seconds[way], "s", "plain", seconds["plain"], 6)
    yield from sharing_rows(MODEL, repeats)


def sharing_rows(model, repeats, long_work="generate"):
    """A new sentence to attention on an idle server, and while another client's command keeps it busy."""
    texts = [text_of(14, fetch_model(model), seed) for seed in range(2 * repeats)]
    with serving(model), app("attention", model=model) as terminal:
        terminal.wait_for(LEGEND)
        ways = {
            "app": lambda text: _pasted(terminal, text),
            "command": lambda text: command_seconds("attention", model, text),
        }
        idle = {way: median(map(ask, texts[:repeats])) for way, ask in ways.items()}
        for way, ask in ways.items():
            with _busy(model, long_work):
                busy = median(map(ask, texts[repeats:]))
            work = named(f"A served question during another client's `{long_work}`, against idle", model)
            yield Row(work, way, busy / idle[way], "×", limit=3)


def _pasted(terminal, text):
    terminal.wait_for("The text is empty", terminal.send("n"))
    pasted = terminal.paste(text)
    seconds = terminal.wait_for(LEGEND, terminal.wait_for("running", pasted)) - pasted
    terminal.send("\r")
    terminal.settle(0.1)
    return seconds


@contextmanager
def _busy(model, command):
    """With one long text after another."""
    texts, options = [STORY] * 50, ["--max-new-tokens", "400"]
    if command != "generate":
        texts, options = [text_of(500, fetch_model(model), seed) for seed in range(50)], []
    arguments = [EXPLORER, command, model, "--file", "-", "--each-line", "--json", *options]
    with subprocess.Popen(
        arguments, env=os.environ | OFFLINE, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as client:
        client.stdin.write("\n".join(texts).encode())
        client.stdin.close()
        time.sleep(1)
        try:
            yield
            assert client.poll() is None
        finally:
            client.terminate()
