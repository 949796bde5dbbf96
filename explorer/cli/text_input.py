"""The text, from the command line or a file."""

import sys
from pathlib import Path

from explorer.errors import MAX_CHARACTERS, ExplorerError, check_text


def given_text(text: str | None, file: Path | None) -> str | None:
    if file is not None and text is not None:
        raise ExplorerError("There is both a TEXT and --file. Give one of them.")
    given = text if file is None else _read(file)
    return given and check_text(given)


def required_text(text: str | None, file: Path | None) -> str:
    if (given := given_text(text, file)) is None:
        raise ExplorerError("There is no text. Give it after the model, in quotes, or use --file.")
    return check_text(given)


def _read(file: Path) -> str:
    """The same text as if typed: no byte-order mark, no CRLF, and no editor's final newline."""
    source, name = (sys.stdin.fileno(), "Standard input") if str(file) == "-" else (file, str(file))
    try:
        with open(source, encoding="utf-8-sig", closefd=isinstance(source, Path)) as stream:
            text = stream.read(MAX_CHARACTERS + 2).removesuffix("\n")
    except UnicodeDecodeError as error:
        raise ExplorerError(f"{name} isn't UTF-8 text. Save it as UTF-8, or convert it with iconv.") from error
    except OSError as error:
        raise ExplorerError(f"Can't read {name}: {error.strerror}. Check the path.") from error
    return text
