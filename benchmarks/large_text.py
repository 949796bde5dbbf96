"""A megabyte of text in the Tokens view."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.keys import percentile_95
from benchmarks.report import Row
from benchmarks.terminal import Terminal
from benchmarks.workload import EXPLORER, MODEL, OFFLINE, script

_CHARACTERS = 1_000_000


def rows(folder, peers, repeats):
    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    text = "".join(source.read_text(encoding="ascii", errors="ignore") for source in sources)[:_CHARACTERS].rstrip()
    with TemporaryDirectory() as scratch:
        (file := Path(scratch, "large.txt")).write_text(text)
        command = script(sys.executable, "plain", "large", str(file))
        plain = [json.loads(subprocess.check_output(command, env=os.environ | OFFLINE)) for _ in range(repeats)]
        launches, reopenings = [], []
        for turn in range(repeats):
            with Terminal([EXPLORER, MODEL, "--file", file, "--view", "tokens"], env=OFFLINE) as terminal:
                launches.append(terminal.wait_for("input_ids") - terminal.started)
                terminal.wait_for("ready")
                terminal.settle(2)
                # Adding BOS makes it a new prompt, which goes through AutoTokenizer and the view from the start.
                pressed = terminal.send("b")
                reopenings.append(terminal.wait_for(f"{plain[0]['tokens'] + 1:,} tokens · ", pressed) - pressed)
                if turn == 0:
                    scrolling = _scroll(terminal)
    alone = median(result["seconds"] for result in plain)
    yield Row("1 MB of text to its steps", "app", median(reopenings), "s", "AutoTokenizer alone", alone, 0.5)
    yield Row("The same from launch, provisional", "app", median(launches), "s")
    yield Row("Key to frame, scrolling it", "app", percentile_95(scrolling), "ms", limit=50)


def _scroll(terminal):
    """Ten tokens at a time, from the start, through several stretches of steps."""
    terminal.wait_for("token 0 · id", terminal.send("0"))
    seconds = []
    for position in range(10, 2010, 10):
        terminal.settle(0.05)
        pressed = terminal.send("L")
        seconds.append(terminal.wait_for(f"token {position} · id", pressed) - pressed)
    return seconds
