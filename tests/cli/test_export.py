"""--output and --each-line."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from rich.segment import Segment

import explorer
from benchmarks.terminal import Terminal
from explorer.cli.completing import commands
from explorer.drawing.export.data import data_of
from explorer.drawing.export.svg import svg_of
from tests.support import tiny
from tests.support.programs import EXPLORER, as_json, command, refusal, sees
from tests.support.tiny import SENTENCE

HOSTILE = ["=1+1", "<script>", "@SUM(A1)", '"a,b"', "+cmd", "\x1b[2J", "&amp;"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Served, with each hostile text as one token."""
    folder = tiny.save(tmp_path_factory.mktemp("export"), "gpt2")
    tokenizer = tiny.tokenizer_for("gpt2")
    tokenizer.add_tokens(HOSTILE)
    tokenizer.save_pretrained(folder)
    with Terminal([*EXPLORER, "serve", folder]) as server:
        server.wait_for("ready")
        yield folder


def rows_in(file):
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.reader(stream))


def saved(file, *arguments):
    done = command(*arguments, "--output", file)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    return file


def test_every_format_holds_the_numbers_of_transformers(model, tmp_path):
    expected = tiny.reference("gpt2", SENTENCE).attentions[2][0, 1].numpy()
    files = {
        ending: saved(tmp_path / f"a.{ending}", "attention", model, SENTENCE, "--layer", 2, "--head", 1)
        for ending in ("json", "CSV", "npz", "npy")
    }
    for found in (
        json.loads(files["json"].read_text())["weights"],
        [list(map(float, row[1:])) for row in rows_in(files["CSV"])[1:]],
        np.load(files["npz"])["weights"],
        np.load(files["npy"]),
    ):
        np.testing.assert_allclose(found, expected, atol=1e-5)
    assert (
        rows_in(files["CSV"])[0][1:]
        == list(np.load(files["npz"])["keys"])
        == as_json("attention", model, SENTENCE)["keys"]
    )


def test_every_record_has_a_table_that_loads_without_pickle(model):
    loaded = explorer.load(model)
    run = loaded.run(SENTENCE)
    both = explorer.compare(loaded, loaded, SENTENCE)
    for record, column, length in (
        (loaded.tree(), "name", 40),
        (loaded.tokens(SENTENCE), "id", 14),
        (run.heads(), "entropy", 12),
        (run.arithmetic(0, 0, 5), "label", 14),
        (run.predict(4, track=[" Mary"]), "probability", 5),
        (run.score(), "surprisal", 14),
        (run.endings([" a", " b"]), "share", 2),
        (run.generate(3), "text", 3),
        (run.lens(top=400), "layer", 1600),
        (run.causes("ablation"), "value", 15),
        (run.embedding(0), "value", 96),
        (both, "relative_change", 40),
        (both.answers, "model", 20),
    ):
        table = np.load(io.BytesIO(data_of(record, "npy")))
        assert len(table[column]) == len(np.load(io.BytesIO(data_of(record, "npz")))[column]) == length
        assert len(list(csv.reader(io.StringIO(data_of(record, "csv").decode(), newline="")))) == length + 1


def test_a_table_has_the_tracked_tokens_and_says_what_was_switched_off(model, tmp_path):
    arguments = [model, SENTENCE, "--top", 1, "--track", " Mary", "--ablate", "0.1"]
    lens, predict = (rows_in(saved(tmp_path / f"{name}.csv", name, *arguments)) for name in ("lens", "predict"))
    assert sum(" Mary" in row for row in lens) == 4 and "switched off: 0.1" in lens[1][-1] and "intact" in predict[0]


def test_options_hold_for_repeated_tokens_and_for_many_prompts(model):
    intact, ablated = (as_json("heads", model, "--repeated", *more)["heads"] for more in ([], ["--ablate", "0.1"]))
    assert intact[0] == ablated[0] and intact[-1] != ablated[-1]
    many = as_json("causes", model, "--prompts", "-", "--target", "id:7", stdin=b'{"text": "John went"}')
    assert many["metric"] == pytest.approx(as_json("causes", model, "John went", "--target", "id:7")["metric"])


def test_hostile_tokens_stay_text(model, tmp_path):
    text = "".join(HOSTILE)
    for name, arguments in (("matrix", ["attention"]), ("table", ["tokens"])):
        cells = {cell for row in rows_in(saved(tmp_path / f"{name}.csv", *arguments, model, text)) for cell in row}
        assert {"'=1+1", "'@SUM(A1)", "'+cmd", '"a,b"', "<script>"} <= cells and not cells & {"=1+1", "@SUM(A1)"}
        picture = ElementTree.parse(saved(tmp_path / f"{name}.svg", *arguments, model, text)).getroot()
        assert {element.tag.partition("}")[2] for element in picture.iter()} == {
            "svg",
            "metadata",
            "rect",
            "path",
            "text",
        }
        assert "<script>" in json.loads(picture[0].text)["command"]
        assert {"<script>", "&amp;"} <= {element.text for element in picture.iter()}


def test_an_svg_places_wide_characters_by_their_cells():
    picture = ElementTree.fromstring(svg_of([[Segment("안녕 ab  c")]], "light"))
    places = {one.text: int(one.get("x")) // 9 - 1 for one in picture if one.text}
    assert places == {"안": 0, "녕": 2, "ab": 5, "c": 9} and picture[0].get("fill") == "#ffffff"


def test_nothing_is_overwritten_without_asking(model, tmp_path):
    (file := tmp_path / "a.json").write_text("mine")
    assert "--force" in refusal("tree", model, "--output", file)
    for answer, kept in (("n", True), ("y", False)):
        with Terminal([*EXPLORER, "tree", model, "--output", file]) as terminal:
            sees(terminal, "Overwrite")
            terminal.send(f"{answer}\r")
            assert (terminal.process.wait(20), file.read_text() == "mine") == (2 * kept, kept)
    assert "no layer 9" in refusal("attention", model, SENTENCE, "--layer", 9, "--output", file, "--force")
    assert "tensors" in json.loads(file.read_text())
    assert "weights" in json.loads(saved(file, "attention", model, SENTENCE, "--force").read_text())
    assert [path.name for path in tmp_path.iterdir()] == ["a.json"]


def test_a_place_or_an_ending_that_wont_do_is_refused(model, tmp_path):
    assert "doesn't say what to save" in refusal("tree", model, "--output", tmp_path / "a.png")
    assert "no folder" in refusal("tree", model, "--output", tmp_path / "no" / "a.csv")
    assert "should end in .json" in refusal("tree", model, "--json", "--output", tmp_path / "a.csv")


@pytest.mark.parametrize("attached", [True, False])
def test_each_line_goes_on_past_bad_ones(model, tmp_path, attached):
    lines = [b"\xef\xbb\xbfHello, my dog", b"", b"caf\xe9", b"the " * 99, "a\u2028b".encode(), SENTENCE.encode(), b""]
    (texts := tmp_path / "texts.txt").write_bytes(b"\r\n".join(lines))
    done = command(
        "predict", model, "--file", texts, "--each-line", env={} if attached else {"EXPLORER_SOCKETS": "/none"}
    )
    results = [json.loads(line) for line in done.stdout.rstrip("\n").split("\n")]
    assert [(one["line"], "error" in one) for one in results] == [
        (1, False),
        (3, True),
        (4, True),
        (5, False),
        (6, False),
    ]
    assert done.returncode == 2 and "Line 3: " in done.stderr and "Line 4: " in done.stderr
    for result, text in ((results[0], "Hello, my dog"), (results[-1], SENTENCE)):
        assert result["loss"] == pytest.approx(as_json("predict", model, text)["loss"], abs=1e-5)


def test_each_line_refuses_what_would_spoil_every_line(model, tmp_path):
    (texts := tmp_path / "texts.json").write_text("one\ntwo\n", encoding="utf-16")
    assert "isn't UTF-8" in refusal("tokens", model, "--file", texts, "--each-line")
    texts.write_text("one\ntwo\n")
    assert "has the texts" in refusal("tokens", model, "--file", texts, "--each-line", "--output", texts, "--force")
    results = saved(tmp_path / "out.jsonl", "tokens", model, "--file", texts, "--each-line")
    assert [json.loads(line)["text"] for line in results.read_text().splitlines()] == ["one", "two"]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("explorer ", {*commands(), "openai-community/gpt2"}),
        ("explorer at", {"attention"}),
        ("explorer predict albert/", {"albert/albert-base-v2"}),
        ("explorer causes gpt2 --method a", {"ablation"}),
        ("explorer gpt2 --vi", {"--view"}),
        ("explorer tour re", {"reformer"}),
    ],
)
def test_the_shell_completes(typed, offered):
    script = command(env={"_EXPLORER_COMPLETE": "source_bash"}).stdout
    words = " ".join(f"'{word}'" for word in typed.split(" "))
    program = Path(sys.executable).with_name("explorer")
    asking = f"{script}\nCOMP_WORDS=({words}); COMP_CWORD={typed.count(' ')}\n_explorer_completion {program}"
    done = subprocess.run(["bash", "-c", asking + '; echo "${COMPREPLY[@]}"'], capture_output=True, text=True)
    assert offered <= set(done.stdout.split()), done
