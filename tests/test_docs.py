"""Runs the manual's examples, follows its links, and installs the package as a user would."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from benchmarks.terminal import Terminal
from explorer.cli import settings_file, tours
from tests.support.programs import EXPLORER, sees

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
GPT2 = "openai-community/gpt2"
# These install things, or never end.
NOT_RUN = ("make ", "source ", "explorer --install-completion", "explorer serve ")


def examples(language, page):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_shell_examples_run(real_model, tmp_path):
    real_model(GPT2)
    blocks = (block.replace("\\\n", "") for page in PAGES for block in examples("sh", page))
    lines = [line for block in blocks for line in block.splitlines() if not line.startswith(NOT_RUN)]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    (serving,) = (block for block in examples("sh", ROOT / "docs/servers.md") if block.startswith("explorer serve"))
    with Terminal([*EXPLORER, *serving.partition("#")[0].split()[1:]]) as server:
        server.wait_for("ready")
        for line in lines:
            done = subprocess.run(["bash", "-c", line], cwd=tmp_path, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, f"{line}\n{done.stderr}"
    assert len(lines) > 10 and {"head.svg", "heads.csv"} <= {path.name for path in tmp_path.iterdir()}


def test_the_python_example_gives_what_it_says(real_model):
    real_model(GPT2)
    example, padded = examples("python", ROOT / "docs/python.md")
    exec(example, names := {})
    last, _, said = example.splitlines()[-1].partition("# ")
    assert eval(last, names) == eval(said)
    exec(padded, names)
    assert names["run"].id.ids == tuple(names["model"].tokenizer("Hello")["input_ids"])


def test_the_toml_examples_are_taken(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (file := tmp_path / "transformer-explorer" / "settings.toml").parent.mkdir()
    file.write_text(*examples("toml", ROOT / "docs/app.md"))
    assert settings_file.preferences.__wrapped__().keys["Next token"] == ("right", "ctrl+f")
    file.write_text(*examples("toml", ROOT / "docs/tours.md"))
    assert len(tours.read_tour(str(file)).step) == 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^)]+)\)", page.read_text())):
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]


def test_a_wheel_runs_a_tour_from_outside_the_checkout(folder_of, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site := tmp_path / "site")
    (site / "explorer/tours/gpt.toml").write_text(
        (site / "explorer/tours/gpt.toml").read_text().replace("GPT,", "Wheel,")
    )
    arguments = ["tour", "gpt", "--model", folder_of("gpt2"), "--step", "2"]
    with Terminal([*EXPLORER, *arguments], env={"PYTHONPATH": str(site)}, cwd=tmp_path) as terminal:
        sees(terminal, "Wheel,", "╭─ text", "looks")
