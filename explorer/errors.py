"""Why a job ends without an answer."""

import re

from explorer.redaction import redacted

MAX_CHARACTERS = 10_000_000
BAD_INPUT = 2
"""The exit status."""

_OUT_OF_MEMORY = re.compile(r"out of memory|can't allocate memory|bad_alloc|_ALLOC_FAILED")


class ExplorerError(Exception):
    """Names the thing, the cause and the way out, in a sentence or two. Shown without a traceback."""


class Unavailable(ExplorerError):
    """The input is fine, but this result can't be given exactly for this model."""


class Mishap(ExplorerError):
    """It says nothing about what the model can do."""


class OutOfMemory(Mishap):
    def __init__(self) -> None:
        super().__init__("There isn't enough free memory for this. The model is still loaded: try a shorter text.")


class Fatal(Mishap):
    """No further text would fare better."""


class FilesChanged(Fatal):
    """What was loaded and what is in the files are no longer the same model."""


class Abandoned(BaseException):
    """Nobody wants this run any more. Like KeyboardInterrupt, it passes through `except Exception`."""


def summarise(error: BaseException) -> str:
    """A library's exception as one line, to quote in a message of ours."""
    lines = redacted(str(error)).strip().splitlines()
    return f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__


def message_of(error: Exception) -> str:
    if isinstance(error, ExplorerError):
        return redacted(str(error))
    return str(OutOfMemory()) if is_out_of_memory(error) else f"Unexpected error. {summarise(error)}"


def is_out_of_memory(error: BaseException) -> bool:
    """On the CPU and on Apple's GPU, torch has no class for it."""
    return isinstance(error, MemoryError) or bool(_OUT_OF_MEMORY.search(str(error)))


def check_memory(error: BaseException) -> None:
    """So that a lack of memory isn't taken for something that the model can't do."""
    if is_out_of_memory(error):
        raise OutOfMemory from None


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.{0 if size >= 1e7 else 2}f} MB"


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
        raise ExplorerError(
            "The text isn't UTF-8. Save it as UTF-8, or if it was typed, set the terminal and LANG to that."
        )
    return text
