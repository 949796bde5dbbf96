"""Reads the user's settings."""

import os
from functools import cache

from explorer import own_files
from explorer.records.preferences import Preferences, Theme

_LIGHT_BACKGROUNDS = ("7", "15")


@cache
def preferences() -> Preferences:
    path = own_files.config_folder() / "settings.toml"
    if not os.path.exists(path):  # noqa: PTH110 - Path's own raises in a home that can't be entered
        return Preferences(_theme("auto"))
    from explorer.cli.settings_checks import read_settings  # most users have no file, and every launch comes here

    values, keys = read_settings(path)
    return Preferences(_theme(values.get("theme", "auto")), values.get("resume", True), keys)


def _theme(name: str) -> Theme:
    name = name.strip().lower()
    is_light = os.environ.get("COLORFGBG", "").rpartition(";")[2] in _LIGHT_BACKGROUNDS
    return "light" if name == "light" or (name == "auto" and is_light) else "dark"
