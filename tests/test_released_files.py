"""What users stored with a release opens whole. Its own app wrote the places and `recent.json` in `released`.

The command lines beside them are what it made of the same places and tours.
"""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

from explorer import own_files
from explorer.app.options import app_command
from explorer.app.places import earlier_places
from explorer.cli.settings_file import preferences
from explorer.models.checkpoint.catalogue import recent_models
from tests.support.programs import command

RELEASED = Path(__file__).parent / "released"


def options_of_line(line):
    """Their order is no promise."""
    return tuple(sorted(line.split(" --")))


def test_saved_places_and_recent_models_open_as_they_did():
    shutil.copytree(RELEASED / "places", own_files.state_folder() / "places")
    shutil.copy(RELEASED / "recent.json", own_files.state_folder())
    expected = json.loads((RELEASED / "command_lines.json").read_text())
    assert {options_of_line(app_command(place.state)) for place in earlier_places(but=None)} == set(
        map(options_of_line, expected.values())
    )
    assert recent_models() == ["google-bert/bert-base-uncased", "openai-community/gpt2", "google-t5/t5-small"]


def test_settings_can_still_name_every_action(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    own_files.config_folder().mkdir()
    shutil.copy(RELEASED / "settings.toml", own_files.config_folder())
    chosen = preferences.__wrapped__()
    keys = tomllib.loads((RELEASED / "settings.toml").read_text())["keys"]
    assert (chosen.theme, chosen.resume) == ("light", False)
    assert list(chosen.keys.values()) == [(key,) for key in keys.values()]


@pytest.mark.parametrize("name", ["gpt", "electra"])
def test_a_tour_has_the_steps_that_it_had(name):
    lines = [line.strip() for line in command("tour", RELEASED / "tours" / f"{name}.toml").stdout.splitlines()]
    steps = [line for line in lines if line.startswith("explorer ")]
    expected = (RELEASED / "tours" / f"{name}.txt").read_text().splitlines()
    assert list(map(options_of_line, steps)) == list(map(options_of_line, expected))
