"""The model, texts and commands that every measurement shares."""

import json
import os
import random
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tokenizers import Tokenizer

from benchmarks.script import HEAD
from benchmarks.terminal import Terminal

MODEL = "openai-community/gpt2"
SENTENCE = "When John and Mary went to the shops, John gave the bag to"
STORY = "Write a long story about the sea."
EXPLORER = str(Path(sys.executable).with_name("explorer"))
_OWN = TemporaryDirectory(dir="/tmp")
# No tool spends time asking the hub whether its cached files are current. The user's state, settings and servers
# play no part.
OFFLINE = {"HF_HUB_OFFLINE": "1"} | dict.fromkeys(("XDG_STATE_HOME", "XDG_CONFIG_HOME", "EXPLORER_SOCKETS"), _OWN.name)
# The legend is the last line of a finished heatmap.
LEGEND = " 0.25 "


def fetch_model(name=MODEL):
    """Returns the model's folder."""
    from explorer.cli.output import Output
    from explorer.models.checkpoint.locate import locate
    from explorer.records.inputs import ModelSpec

    store = locate(ModelSpec(name), Output().progress).model
    store.fetch_weights(Output().progress)
    return store.folder


def text_of(tokens, folder, seed):
    """Random words that are one token each."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    vocabulary = tokenizer.get_vocab()
    space = next((mark for mark in "Ġ▁" if f"{mark}the" in vocabulary), "")
    pieces = [piece.removeprefix(space) for piece in vocabulary if piece.startswith(space)]
    words = sorted(piece for piece in pieces if piece.isalpha() and piece.isascii())
    text = "The " + " ".join(random.Random(seed).choices(words, k=tokens - len(tokenizer.encode("The"))))
    assert len(tokenizer.encode(text)) == tokens
    return text


def app(view, text=SENTENCE, model=MODEL):
    return Terminal([EXPLORER, model, text, "--view", view, *last_layer(model)], env=OFFLINE)


@cache
def last_layer(model):
    config = json.loads((fetch_model(model) / "config.json").read_text())
    layers = next(config[name] for name in ("num_hidden_layers", "n_layer", "n_layers", "num_layers") if name in config)
    return ["--layer", str(layers - 1), "--head", str(HEAD)]


def named(work, model):
    return work if model == MODEL else f"{model.partition('/')[2]}: {work[0].lower()}{work[1:]}"


@contextmanager
def serving(model=MODEL):
    with Terminal([EXPLORER, "serve", model], env=OFFLINE) as server:
        server.wait_for("ready")
        yield


def command_seconds(*arguments):
    started = time.perf_counter()
    subprocess.run([EXPLORER, *arguments], env=os.environ | OFFLINE, capture_output=True, check=True)
    return time.perf_counter() - started


def in_command(command, model, texts, *options):
    """The median from launch to exit, while a server that has run a first text holds the model."""
    with serving(model):
        command_seconds("attention", model, SENTENCE)
        return median(command_seconds(command, model, text, *options) for text in texts)


def script(python, tool, work, *texts, model=MODEL):
    return [python, "-P", str(Path(__file__).with_name("script.py")), tool, model, work, *texts]
