"""The model, texts and commands that every measurement shares."""

import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tokenizers import Tokenizer

from benchmarks.script import HEAD, LAYER
from benchmarks.terminal import Terminal

MODEL = "openai-community/gpt2"
SENTENCE = "When John and Mary went to the shops, John gave the bag to"
EXPLORER = str(Path(sys.executable).with_name("explorer"))
LAST_LAYER = ["--layer", str(LAYER), "--head", str(HEAD)]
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
    return Terminal([EXPLORER, model, text, "--view", view, *LAST_LAYER], env=OFFLINE)


def script(python, tool, work, *texts, model=MODEL):
    return [python, "-P", str(Path(__file__).with_name("script.py")), tool, model, work, *texts]
