"""Why a job ends without an answer."""

import re

MAX_CHARACTERS = 10_000_000


class ExplorerError(Exception):
    """Names the thing, the cause and the way out, in a sentence or two. Shown without a traceback."""


class Unavailable(ExplorerError):
    """The input is fine, but this result can't be given exactly for this model."""


class Abandoned(BaseException):
    """Nobody wants this run any more. Like KeyboardInterrupt, it passes through `except Exception`."""


def summarise(error: BaseException) -> str:
    """A library's exception as one line, to quote in a message of ours."""
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__


def check_index(what: str, index: int, count: int, owner: str) -> None:
    if not 0 <= index < count:
        plural = "" if count == 1 else "s"
        raise ExplorerError(
            f"There is no {what} {index}. {owner} has {count:,} {what}{plural}: choose 0 to {count - 1}."
        )


def check_text(text: str) -> str:
    if not isinstance(text, str):
        raise ExplorerError(f"The text is a {type(text).__name__}. Give one string.")
    if not text:
        raise ExplorerError("The text is empty. Give the model at least one word to read.")
    if len(text) > MAX_CHARACTERS:
        raise ExplorerError(f"The text has more than {MAX_CHARACTERS:,} characters, which is the limit. Shorten it.")
    if re.search("[\ud800-\udfff]", text):
        raise ExplorerError("The text isn't UTF-8. Set the terminal and LANG to UTF-8, or use --file.")
    return text
