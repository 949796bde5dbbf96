"""A new 1,024-token text, with the model already loaded: time to the last layer's attention, and memory."""

import json
import os
import subprocess
import sys
from statistics import median

import psutil

from benchmarks.report import Row
from benchmarks.script import peak_memory, reset_peak_memory
from benchmarks.workload import LEGEND, OFFLINE, SENTENCE, app, script, text_of


def rows(folder, peers, repeats):
    texts = [text_of(1024, folder, seed) for seed in range(repeats)]
    plain_seconds, plain_memory = _in_script(sys.executable, "plain", texts)
    ours = {"app": _in_app(texts), "Python": _in_script(sys.executable, "ours", texts)}
    lens_seconds, _ = _in_script(str(peers / "python"), "TransformerLens", texts) if peers else (None, None)
    for way, (seconds, _) in ours.items():
        yield Row("New 1,024-token text to attention", way, seconds, "s", "plain", plain_seconds, 2)
        yield Row("New 1,024-token text to attention", way, seconds, "s", "TransformerLens", lens_seconds, 2)
    for way, (_, memory) in ours.items():
        yield Row("Its memory, above the loaded model", way, memory, "MB", "plain", plain_memory, 3)


def _in_script(python, tool, texts):
    command = script(python, tool, "texts", SENTENCE, *texts)
    printed = subprocess.run(command, env=os.environ | OFFLINE, capture_output=True, check=True).stdout
    result = json.loads(printed.splitlines()[-1])
    return median(result["seconds"]), result["megabytes"]


def _in_app(texts):
    with app("attention") as terminal:
        terminal.wait_for(LEGEND)
        terminal.settle(1)
        pids = [terminal.process.pid, *(child.pid for child in psutil.Process(terminal.process.pid).children())]
        loaded, seconds = sum(map(reset_peak_memory, pids)), []
        for text in texts:
            terminal.wait_for("The text is empty", terminal.send("n"))
            pasted = terminal.paste(text)
            running = terminal.wait_for("running", pasted)
            seconds.append(terminal.wait_for(LEGEND, running) - pasted)
            assert "1,024 tokens" in terminal.screen() and "earlier text" not in terminal.screen()
            terminal.send("\r")
        return median(seconds), sum(map(peak_memory, pids)) - loaded
