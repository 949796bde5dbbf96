"""Reads the user's settings. A mistake is reported with its line."""

import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, get_args

from explorer import own_files
from explorer.app import keys
from explorer.app.actions import ACTIONS
from explorer.cli.text_input import read_text
from explorer.errors import ExplorerError
from explorer.records.preferences import Preferences, Theme

_MOST_CHARACTERS = 50_000
_LIGHT_BACKGROUNDS = ("7", "15")


@cache
def preferences() -> Preferences:
    file = own_files.config_folder() / "settings.toml"
    # Unlike Path's, this is also False in a home that can't be entered.
    return _Reader(file, read_text(file) if os.path.exists(file) else "").read()  # noqa: PTH110


class _Reader:
    def __init__(self, file: Path, content: str) -> None:
        self._file, self._content = file, content

    def read(self) -> Preferences:
        if len(self._content) > _MOST_CHARACTERS:
            raise ExplorerError(f"{self._file} has more than {_MOST_CHARACTERS:,} characters, which is the limit.")
        try:
            given = tomllib.loads(self._content + "\n")
        except tomllib.TOMLDecodeError as error:
            place = f"at line {self._content.rstrip().count(chr(10)) + 1}"
            raise ExplorerError(
                f"{self._file} isn't valid TOML: {str(error).replace('at end of document', place)}. "
                'A line looks like theme = "light", with straight quotes.'
            ) from error
        for name, value in given.items():
            with self._about(name):
                _check(name, value)
        return Preferences(
            _theme(given.get("theme", "auto")), given.get("resume", True), self._keys(given.get("keys", {}))
        )

    def _keys(self, table: dict[str, Any]) -> dict[str, tuple[str, ...]]:
        chosen: dict[str, tuple[str, ...]] = {}
        for name, value in table.items():
            with self._about("keys", name):
                if (title := _title(name)) in chosen:
                    raise ExplorerError(f"{title!r} has been given its keys above. List them together.")
                if not all(isinstance(key, str) for key in (value if isinstance(value, list) else [value])):
                    raise ExplorerError('Give a key in quotes, or a list of them: ["j", "ctrl+n"].')
                chosen[title] = tuple(map(keys.named, value if isinstance(value, list) else [value]))
                keys.check(title, chosen)
        return chosen

    @contextmanager
    def _about(self, *path: str) -> Iterator[None]:
        try:
            yield
        except ExplorerError as error:
            raise ExplorerError(f"{self._file}, line {self._line_of(path)}: {error}") from None

    def _line_of(self, path: tuple[str, ...]) -> int:
        """tomllib keeps no positions. It is the line after the longest valid start that lacks the setting."""
        lines, before = self._content.split("\n"), 0
        for count in range(1, len(lines) + 1):
            with suppress(tomllib.TOMLDecodeError):
                table = tomllib.loads("\n".join(lines[:count]))
                if path[-1] in (table.get(path[0], {}) if len(path) > 1 else table):
                    break
                before = count
        return before + 1


def _check(name: str, value: Any) -> None:
    if name not in ("theme", "resume", "keys"):
        raise ExplorerError(f"There is no setting {name!r}. They are theme, resume and the table [keys].")
    if name == "theme" and str(value).strip().lower() not in ("auto", *get_args(Theme)):
        raise ExplorerError(f'{value!r} isn\'t a theme. Choose "dark", "light" or "auto".')
    if name == "resume" and not isinstance(value, bool):
        raise ExplorerError("resume is true or false, without quotes.")
    if name == "keys" and not isinstance(value, dict):
        raise ExplorerError("keys is a table. Write [keys] on a line of its own.")


def _theme(name: str) -> Theme:
    name = name.strip().lower()
    is_light = os.environ.get("COLORFGBG", "").rpartition(";")[2] in _LIGHT_BACKGROUNDS
    return "light" if name == "light" or (name == "auto" and is_light) else "dark"


def _title(name: str) -> str:
    if name in ("theme", "resume"):
        raise ExplorerError(f"{name} belongs above [keys].")
    titles = {_words(action.title): action.title for action in ACTIONS}
    if _words(name) not in titles:
        guess = "".join(f" Is it {titles[one]!r}?" for one in get_close_matches(_words(name), titles, 1))
        raise ExplorerError(f"There is no action {name!r}.{guess} In the app, ? lists them.")
    return titles[_words(name)]


def _words(title: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", title.lower()))
