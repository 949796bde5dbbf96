"""The model, texts and commands that every measurement shares."""

import os
import random
import sys
from pathlib import Path

from tokenizers import Tokenizer

from benchmarks.script import HEAD, LAYER
from benchmarks.terminal import Terminal

MODEL = "openai-community/gpt2"
SENTENCE = "When John and Mary went to the shops, John gave the bag to"
EXPLORER = str(Path(sys.executable).with_name("explorer"))
LAST_LAYER = ["--layer", str(LAYER), "--head", str(HEAD)]
# No tool spends time asking the hub whether its cached files are current, and no run joins the recent models.
OFFLINE = {"HF_HUB_OFFLINE": "1", "XDG_STATE_HOME": os.devnull}
# The legend is the last line of a finished heatmap.
LEGEND = " 0.25 "


def fetch_model():
    """Returns the model's folder."""
    from explorer.checkpoint.locate import locate
    from explorer.cli.output import Output
    from explorer.records.questions import ModelSpec

    store = locate(ModelSpec(MODEL), Output().progress).model
    store.fetch_weights(Output().progress)
    return store.folder


def text_of(tokens, folder, seed):
    """Random words that are one token each."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    words = sorted(piece[1:] for piece in tokenizer.get_vocab() if piece[0] == "Ġ" and piece[1:].isalpha())
    text = "The " + " ".join(random.Random(seed).choices([word for word in words if word.isascii()], k=tokens - 1))
    assert len(tokenizer.encode(text)) == tokens
    return text


def app(view, text=SENTENCE):
    return Terminal([EXPLORER, MODEL, text, "--view", view, *LAST_LAYER], env=OFFLINE)


def script(python, tool, work, *texts):
    return [python, "-P", str(Path(__file__).with_name("script.py")), tool, MODEL, work, *texts]
