"""Evaluating 300 paragraphs of Python's manual."""

import json
import subprocess
import sys
import time
from pathlib import Path
from pydoc_data.topics import topics
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.report import Row
from benchmarks.workload import MODEL, app, fetch_model, in_command

CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_WORKS = {
    MODEL: ("Loss of 300 texts", "plain, one at a time"),
    CLASSIFIER: ("DistilBERT: classifying them", "pipeline"),
}


def rows(folder, peers, repeats):
    paragraphs = (" ".join(one.split()) for topic in topics.values() for one in topic.split("\n\n"))
    texts = list(dict.fromkeys(text for text in paragraphs if 30 <= len(text) <= 700))[:300]
    with TemporaryDirectory() as scratch:
        (file := Path(scratch, "texts.txt")).write_text("\n".join(texts))
        for model, (work, peer) in _WORKS.items():
            fetch_model(model)
            theirs = _in_script("theirs", model, file)
            ours = {
                "app": _in_app(model, file),
                "command": in_command("evaluate", model, [f"--data={file}"] * repeats),
                "Python": median(_in_script("ours", model, file) for _ in range(repeats)),
            }
            for way, seconds in ours.items():
                yield Row(work, way, seconds, "s", peer, theirs, 2.5)


def _in_app(model, file):
    with app("data", model=model) as terminal:
        terminal.wait_until_ready()
        terminal.wait_for("found by its name", terminal.send("f"))
        terminal.paste(str(file))
        terminal.settle(0.5)
        pressed = terminal.send("\r")
        return terminal.wait_for("step in any view", pressed) - pressed


def _in_script(*arguments):
    printed = subprocess.run([sys.executable, "-m", __name__, *arguments], capture_output=True, check=True).stdout
    return json.loads(printed)


def _seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def ours(name, file):
    import explorer

    model = explorer.load(name)
    model.evaluate(file, limit=2)
    return _seconds(lambda: model.evaluate(file))


def theirs(name, file):
    """The pipeline at the best of three batch sizes."""
    import torch
    import transformers

    texts, pipeline = (
        Path(file).read_text().split("\n"),
        transformers.pipeline(
            model=str(fetch_model(name)), task="text-classification" if name == CLASSIFIER else "text-generation"
        ),
    )
    if name == CLASSIFIER:
        pipeline(texts[:2])
        return min(_seconds(lambda size=size: pipeline(texts, batch_size=size)) for size in (1, 4, 16))

    @torch.no_grad()
    def losses(texts):
        every = (pipeline.tokenizer(text, return_tensors="pt")["input_ids"] for text in texts)
        return [pipeline.model(ids, labels=ids).loss.item() for ids in every]

    losses(texts[:2])
    return _seconds(lambda: losses(texts))


if __name__ == "__main__":
    print({"ours": ours, "theirs": theirs}[sys.argv[1]](*sys.argv[2:]))
