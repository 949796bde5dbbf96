"""Exporting from the app, and the command line that it copies."""

import base64
import json
import os
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from benchmarks.terminal import Terminal
from tests.support import tiny
from tests.support.programs import EXPLORER, eventually, sees
from tests.support.tiny import SENTENCE

SIZE = (110, 30)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folders = {family: tiny.save(tmp_path_factory.mktemp(family), family) for family in ("gpt2", "t5")}
    with Terminal([*EXPLORER, "serve", folders["gpt2"]]) as one, Terminal([*EXPLORER, "serve", folders["t5"]]) as other:
        one.wait_for("ready"), other.wait_for("ready")
        yield folders


def settled(terminal):
    """Without the header and the editor's border, which say what happened last."""
    terminal.settle(0.3)
    sees(terminal, "ready", without="…\n")
    return [line for line in terminal.screen().splitlines()[1:] if not re.match("╰─ (Sent|Attached)|╰─+╯$", line)]


def press(terminal, keys):
    for key in keys:
        terminal.send(key)
        terminal.settle(0.12)
        sees(terminal, "ready")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "text", "keys"),
    [
        ("gpt2", "-it's $(echo 1) `x` !a\n\x1b[1m \\ 안", ["3", "].", "hh", "{", "w", "z", "b", "X"]),
        ("gpt2", SENTENCE, ["3", "f", "ss", "S", "j"]),
        ("gpt2", SENTENCE, ["1", "/", "h.1.mlp", "\r", "s", "jjj"]),
        ("gpt2", SENTENCE, ["2", "h", "\r", "jj"]),
        ("gpt2", SENTENCE, ["4", " ", "\x1b", "/", "Mary", "\r", "jj"]),
        ("gpt2", SENTENCE, ["5", "k", "hh", "\t"]),
        ("gpt2", SENTENCE, ["6", "m", "/", "Mary", "\r", "v", "John", "\r", "]."]),
        ("t5", "John went", ["3", "h", "D", "the bag to", "\r", "cc", "h", "5", "l"]),
    ],
)
def test_the_copied_command_reopens_the_same_screen(models, tmp_path, family, text, keys):
    folder = models[family]
    with Terminal([*EXPLORER, "--", folder.name, text], SIZE, cwd=folder.parent) as terminal:
        sees(terminal, "ready")
        press(terminal, keys)
        before = settled(terminal)
        terminal.wait_for("clipboard", sent := terminal.send("Y"))
        line = base64.b64decode(re.search(rb"\x1b]52;c;(.*?)\x07", terminal.output(sent))[1]).decode()
    assert line.isprintable()
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    with Terminal(["bash", "-c", line], SIZE, env=path, cwd=tmp_path) as terminal:
        sees(terminal, "ready")
        # The footer offers undo only for what was done here.
        assert eventually(lambda: settled(terminal)[:-1] == before[:-1], 5), (
            line,
            terminal.screen(),
            "\n".join(before),
        )


def test_e_saves_the_whole_matrix_and_the_picture_and_asks_before_overwriting(models, tmp_path):
    text = " ".join([SENTENCE] * 4)
    arguments = [models["gpt2"], text, "--view", "attention", "--layer", "1", "--ablate", "2.0"]
    with Terminal([*EXPLORER, *arguments], (80, 24), cwd=tmp_path) as terminal:
        sees(terminal, "max-pooled")
        terminal.send("ea.npz\r")
        sees(terminal, "Saved a.npz")
        saved = np.load(tmp_path / "a.npz")
        np.testing.assert_allclose(saved["weights"], tiny.reference("gpt2", text).attentions[1][0, 0], atol=1e-5)
        assert "switched off: 2.0" in saved["notes"][0]
        terminal.send("e\r")
        sees(terminal, "-attention.svg.")
        assert "looks" in {one.text for one in ElementTree.parse(next(tmp_path.glob("*.svg"))).iter()}
        (tmp_path / "b.json").write_text("mine")
        terminal.send("eb.json\r")
        sees(terminal, "b.json exists")
        assert (tmp_path / "b.json").read_text() == "mine"
        terminal.send("\r")
        sees(terminal, "Saved b.json")
        assert len(json.loads((tmp_path / "b.json").read_text())["weights"]) == len(saved["weights"])


def test_every_view_has_data_to_save(models, tmp_path):
    kinds = {
        "1": "Tree", "c": "Settings", "2": "Tokens", "v": "Embedding", "3g": "Heads", "a": "Arithmetic",
        "4": "Prediction", "s": "Scores", " ": "Generation", "5": "Lens", "6": "Causes", "7": "Designs", "7v": "Shifts",
    }  # fmt: skip
    with Terminal([*EXPLORER, models["gpt2"], "--compare", models["gpt2"]], SIZE, cwd=tmp_path) as terminal:
        sees(terminal, "ready")
        for keys, kind in kinds.items():
            press(terminal, keys)
            terminal.send(f"e{kind}.json\r")
            sees(terminal, f"Saved {kind}.json")
            assert json.loads((tmp_path / f"{kind}.json").read_text())["record"] == kind
    assert json.loads((tmp_path / "Tokens.json").read_text())["words"][0]["merges"]


def test_a_saved_generation_says_which_heads_were_off(models, tmp_path):
    arguments = [models["gpt2"], SENTENCE, "--view", "predict", "--ablate", "2.0"]
    with Terminal([*EXPLORER, *arguments], SIZE, cwd=tmp_path) as terminal:
        sees(terminal, "ready")
        press(terminal, " ")
        terminal.send("ea.json\r")
        sees(terminal, "Saved a.json")
    saved = json.loads((tmp_path / "a.json").read_text())
    assert saved["record"] == "Generation" and "switched off: 2.0" in " ".join(saved["notes"])
