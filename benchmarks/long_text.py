"""A new 1,024-token text, with the model already loaded: time to the last layer's attention, and memory."""

import json
import os
import subprocess
import sys
from statistics import median

from benchmarks.report import Row
from benchmarks.script import peak_memory, reset_peak_memory
from benchmarks.workload import (
    LEGEND,
    MODEL,
    OFFLINE,
    SENTENCE,
    app,
    fetch_model,
    in_command,
    last_layer,
    named,
    script,
    text_of,
)


def rows(folder, peers, repeats):
    yield from attention_rows(MODEL, 1024, peers, repeats)


def attention_rows(model, tokens, peers, repeats):
    texts = [text_of(tokens, fetch_model(model), seed) for seed in range(repeats)]
    plain, plain_memory = in_script(sys.executable, "plain", texts, model)
    ours = {"app": in_app(texts, tokens, model), "Python": in_script(sys.executable, "ours", texts, model)}
    command = in_command("attention", model, texts, *last_layer(model))
    lens, _ = in_script(str(peers / "python"), "TransformerLens", texts, model) if peers else (None, None)
    work = named(f"New {tokens:,}-token text to attention", model)
    for way, seconds in (("app", ours["app"][0]), ("command", command), ("Python", ours["Python"][0])):
        yield Row(work, way, seconds, "s", "TransformerLens", lens, 4)
    if model == MODEL:
        for way, (seconds, memory) in ours.items():
            yield Row(work, way, seconds, "s", "plain", plain, 2)
            yield Row("Its memory, above the loaded model", way, memory, "MB", "plain", plain_memory, 3)


def in_script(python, tool, texts, model=MODEL, first=SENTENCE):
    """The median seconds, and the megabytes above the loaded model."""
    command = script(python, tool, "texts", first, *texts, model=model)
    finished = subprocess.run(command, env=os.environ | OFFLINE, capture_output=True, text=True)
    assert finished.returncode == 0, f"{tool} failed on {model}:\n{finished.stderr[-2000:]}"
    result = json.loads(finished.stdout.splitlines()[-1])
    return median(result["seconds"]), result["megabytes"]


def in_app(texts, tokens, model=MODEL, page="", finished=LEGEND):
    """The same for texts pasted into the app, on the page that a key opens, until that shows it has `finished`."""
    with app("attention", model=model) as terminal:
        terminal.wait_for(LEGEND)
        terminal.send(page)
        terminal.settle(1)
        pids = terminal.pids()
        loaded, seconds = sum(map(reset_peak_memory, pids)), []
        for text in texts:
            terminal.wait_for("The text is empty", terminal.send("n"))
            pasted = terminal.paste(text)
            running = terminal.wait_for("running", pasted)
            seconds.append(terminal.wait_for(finished, running, timeout=600) - pasted)
            screen = terminal.screen()
            assert f"{tokens:,} tokens" in screen and "earlier text" not in screen and "layers done" not in screen
            terminal.send("\r")
        return median(seconds), sum(map(peak_memory, pids)) - loaded
