"""An analysis is one folder and one line in the registry. This adds one to a copy of the package, and uses it."""

import csv
import json
import re
import shutil
from pathlib import Path

import pytest
import torch

import explorer
from benchmarks.terminal import Terminal
from explorer import registry
from tests.support import tiny
from tests.support.programs import EXPLORER, as_json, command, eventually, sees
from tests.support.tiny import SENTENCE

PACKAGE = Path(explorer.__file__).parent

FILES = {
    "__init__.py": """
from explorer.analyses.norms.question import AskNorms
from explorer.records.analysis import Analysis, Key

ANALYSIS = Analysis("norms", {"norms": AskNorms}, keys=(Key("z", "Deeper", "step_layer", 1, footer="deeper"),))
""",
    "question.py": """
from typing import Annotated
from explorer.records.base import Record
from explorer.records.options import Option
from explorer.records.questions import RunQuestion

class AskNorms(RunQuestion, frozen=True):
    "Print the norm of each token's residual stream."
    layer: Annotated[int, Option("The layer that it leaves.")] = 0

class Norms(Record, frozen=True):
    norms: list[float]

    def table(self):
        return [{"norm": norm} for norm in self.norms]
""",
    "compute.py": """
from explorer.analyses.norms.question import AskNorms, Norms
from explorer.records.sites import Site
from explorer.runtime.batching import read
from explorer.service.ask import answer

@answer.register
def norms(question: AskNorms, context):
    model, site = context.loaded(), Site("residual", question.layer)
    (values,) = read(model.hf, model.task, [question.run], [site], question.run.edits)
    return Norms(values[site].norm(dim=-1).tolist())
""",
    "draw.py": """
from explorer.analyses.norms.question import AskNorms, Norms
from explorer.drawing import palette
from explorer.drawing.canvas import picture
from explorer.drawing.lines import message

def panel(record, width, height=5):
    return message(f"The last norm is {record.norms[-1]:.3f}.", width, height, "norms", palette.PLAIN)

@picture.register
def norms(question: AskNorms, canvas):
    return panel(canvas.ask(question, Norms), canvas.width)
""",
    "view.py": """
from explorer.analyses.norms.draw import panel
from explorer.analyses.norms.question import AskNorms, Norms
from explorer.app.views.base import Panels, View
from explorer.app.views.notices import Notice, dated, latest

class NormsView(View):
    has_side = False

    def questions(self, scene, layout):
        return [AskNorms(scene.run, scene.state.layer)] if scene.run else []

    def draw(self, scene, layout):
        found = latest(scene, AskNorms, Norms, "")
        return found if isinstance(found, Notice) else Panels(dated(panel(found[0], *layout.main), found[1]), [])
""",
}


@pytest.fixture
def with_norms(tmp_path, monkeypatch):
    copy = shutil.copytree(PACKAGE, tmp_path / "explorer")
    (copy / "analyses" / "norms").mkdir()
    for name, content in FILES.items():
        (copy / "analyses" / "norms" / name).write_text(content.lstrip())
    listing = copy / "registry.py"
    listing.write_text(listing.read_text().replace('"compare",\n', '"compare",\n    "norms",\n'))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)


def test_a_new_analysis_has_its_command_its_view_and_its_export(with_norms, folder_of):
    assert sum(content.lstrip().count("\n") for content in FILES.values()) + 1 < 60
    folder = folder_of("llama")
    with torch.no_grad():
        ids = tiny.tokenizer_for("llama")(SENTENCE, return_tensors="pt")["input_ids"]
        expected = tiny.model("llama")(ids, output_hidden_states=True).hidden_states[2][0].norm(dim=-1).tolist()
    caption = f"The last norm is {expected[-1]:.3f}."

    alone = as_json("norms", folder, SENTENCE, "--layer", 1)
    assert alone["norms"] == pytest.approx(expected, abs=1e-4)
    assert alone["provenance"]["command"] == f"explorer norms {folder} '{SENTENCE}' --layer 1"
    assert "The layer that it leaves." in command("norms", "--help").stdout

    with Terminal([*EXPLORER, "serve", folder]) as server:
        sees(server, "It is ready")
        served = command("norms", folder, SENTENCE, "--layer", 1)
        assert "Attached" in served.stderr and caption in served.stdout
        with Terminal([*EXPLORER, folder, SENTENCE]) as app:
            sees(app, "8 Norms", "ready")
            app.send("8z")
            sees(app, caption, "z deeper")
            for name in ("norms.json", "norms.csv"):
                app.send(f"e{name}\r")
                assert eventually(Path(name).exists)
                sees(app, f"Saved {name}")
    assert json.loads(Path("norms.json").read_text()) == alone
    rows = csv.DictReader(Path("norms.csv").read_text("utf-8-sig").splitlines())
    assert [float(row["norm"]) for row in rows] == alone["norms"]


def test_outside_its_folder_only_the_api_imports_an_analysis():
    for file in PACKAGE.rglob("*.py"):
        place = file.relative_to(PACKAGE).parts
        named = set(re.findall(r"explorer\.analyses\.(\w+)", file.read_text()))
        assert place[0] == "api" or named <= set(place[1:2] if place[0] == "analyses" else ()), file
    folders = {folder.parent.name for folder in PACKAGE.glob("analyses/*/__init__.py")}
    assert folders == set(registry.FOLDERS)


def test_listing_the_analyses_imports_nothing_that_computes_or_draws():
    listed = command("--help", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = set(re.findall(r"\| +(\S+)$", listed, re.MULTILINE))
    assert "explorer.analyses.lens.question" in imported
    assert not {
        name for name in imported if re.search(r"^(torch|textual|numpy)$|analyses.*\.(compute|draw|view)", name)
    }
