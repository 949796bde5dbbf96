"""A TOML file that a user has written. A mistake in it is reported with its line."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from explorer.cli.text_input import read_text
from explorer.errors import ExplorerError

_MOST_CHARACTERS = 100_000
_LINES_SEARCHED = 2000


class TomlFile:
    def __init__(self, file: Path) -> None:
        self._file, self._content = file, read_text(file)
        if len(self._content) > _MOST_CHARACTERS or self._content.count("\n") > _LINES_SEARCHED:
            raise ExplorerError(
                f"{file} is over the limit of {_MOST_CHARACTERS:,} characters or {_LINES_SEARCHED:,} lines."
            )
        try:
            self.values = tomllib.loads(self._content + "\n")
        except tomllib.TOMLDecodeError as error:
            end = f"at line {len(self._content.rstrip().splitlines())}"
            raise ExplorerError(
                f"{file} isn't valid TOML: {str(error).replace('at end of document', end)}. "
                'A line looks like name = "value", with straight quotes.'
            ) from error
        except (RecursionError, ValueError) as error:
            raise ExplorerError(f"{file} is nested too deeply, or has a huge number. Check its brackets.") from error

    @contextmanager
    def about(self, *path: str | int) -> Iterator[None]:
        try:
            yield
        except ExplorerError as error:
            raise self.mistake(path, str(error)) from None

    def mistake(self, path: tuple[str | int, ...], message: str) -> ExplorerError:
        return ExplorerError(f"{self._file}, line {self._line_of(path)}: {message}")

    def _line_of(self, path: tuple[str | int, ...]) -> int:
        """tomllib keeps no positions. It is the line after the longest valid start that lacks the value."""
        lines, before = self._content.split("\n"), 0
        for count in range(1, len(lines) + 1):
            with suppress(tomllib.TOMLDecodeError):
                if _has(tomllib.loads("\n".join(lines[:count])), path):
                    break
                before = count
        return before + 1


def _has(values: Any, path: tuple[str | int, ...]) -> bool:
    try:
        for part in path:
            values = values[part]
    except LookupError:
        return False
    return True
