"""Checks the user's settings file, and reads its keys."""

from pathlib import Path
from typing import Any, get_args

from explorer.app import keys
from explorer.cli.toml_file import TomlFile
from explorer.errors import ExplorerError
from explorer.records.preferences import Theme


def read_settings(path: Path) -> tuple[dict[str, Any], dict[str, tuple[str, ...]]]:
    """Its values, and the keys by their actions' titles."""
    file = TomlFile(path)
    for name, value in file.values.items():
        with file.about(name):
            _check(name, value)
    return file.values, _keys(file)


def _keys(file: TomlFile) -> dict[str, tuple[str, ...]]:
    chosen: dict[str, tuple[str, ...]] = {}
    for name, value in file.values.get("keys", {}).items():
        with file.about("keys", name):
            given = value if isinstance(value, list) else [value]
            if name in ("theme", "resume"):
                raise ExplorerError(f"{name} belongs above [keys].")
            if (title := keys.action_called(name).title) in chosen:
                raise ExplorerError(f"{title!r} has been given its keys above. List them together.")
            if not all(isinstance(key, str) for key in given):
                raise ExplorerError('Give a key in quotes, or a list of them: ["j", "ctrl+n"].')
            chosen[title] = tuple(map(keys.named, given))
            keys.check(title, chosen)
    return chosen


def _check(name: str, value: Any) -> None:
    if name not in ("theme", "resume", "keys"):
        raise ExplorerError(f"There is no setting {name!r}. They are theme, resume and the table [keys].")
    if name == "theme" and str(value).strip().lower() not in ("auto", *get_args(Theme)):
        raise ExplorerError(f'{value!r} isn\'t a theme. Choose "dark", "light" or "auto".')
    if name == "resume" and not isinstance(value, bool):
        raise ExplorerError("resume is true or false, without quotes.")
    if name == "keys" and not isinstance(value, dict):
        raise ExplorerError("keys is a table. Write [keys] on a line of its own.")
