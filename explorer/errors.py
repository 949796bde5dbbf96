"""Why a job ends without an answer."""

import re

from explorer.redaction import redacted

MAX_CHARACTERS = 10_000_000
BAD_INPUT = 2
"""The exit status."""

_OUT_OF_MEMORY = re.compile(r"out of memory|can't allocate memory|bad_alloc|_ALLOC_FAILED")
_DEVICE_ERROR = re.compile(r"\b(CUDA|HIP) (driver )?error|device-side assert|CU(BLAS|DNN)_STATUS_|Triton Error \[CUDA")
# These refuse one call, and leave the device as it was.
_REFUSED_CALL = re.compile(r"NOT_SUPPORTED|INVALID_VALUE|BAD_PARAM|invalid (configuration )?argument")


class ExplorerError(Exception):
    """Names the thing, the cause and the way out, in a sentence or two. Shown without a traceback."""


class Unavailable(ExplorerError):
    """The input is fine, but this result can't be given exactly for this model."""


class ResourceError(ExplorerError):
    """It says nothing about what the model can do."""


class OutOfMemory(ResourceError):
    def __init__(self) -> None:
        super().__init__("There isn't enough free memory for this. The model is still loaded: try a shorter text.")


class Fatal(ResourceError):
    """No further text would fare better."""


class FilesChanged(Fatal):
    """What was loaded and what is in the files are no longer the same model."""


class DeviceLost(Fatal):
    """After a CUDA error, every later call in the same process fails."""

    def __init__(self, cause: str) -> None:
        self.cause = f"The GPU failed ({cause})."
        super().__init__(f"{self.cause} This process can't use it again, so start a new one.")


class Abandoned(BaseException):
    """Nobody wants this run any more. Like KeyboardInterrupt, it passes through `except Exception`."""


def summarise(error: BaseException) -> str:
    """A library's exception as one line, to quote in a message of ours."""
    lines = redacted(str(error)).strip().splitlines()
    return f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__


def message_of(error: Exception) -> str:
    if isinstance(error, ExplorerError):
        return redacted(str(error))
    return str(device_problem(error) or f"Unexpected error. {summarise(error)}")


def device_problem(error: BaseException) -> OutOfMemory | DeviceLost | None:
    """What an error says of the machine. On the CPU and on Apple's GPU, torch has no class for a lack of memory."""
    if isinstance(error, ExplorerError):
        return error if isinstance(error, OutOfMemory | DeviceLost) else None
    if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error)):
        return OutOfMemory()
    is_lost = _DEVICE_ERROR.search(str(error)) and not _REFUSED_CALL.search(str(error))
    return DeviceLost(summarise(error)) if is_lost else None


def check_device(error: BaseException) -> None:
    """So that the machine's fault isn't taken for something that the model can't do."""
    if problem := device_problem(error):
        raise problem from None


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.{0 if size >= 1e7 else 2}f} MB"


def check_index(what: str, index: int, count: int, owner: str) -> None:
    if not 0 <= index < count:
        plural = "" if count == 1 else "s"
        raise ExplorerError(
            f"There is no {what} {index}. {owner} has {count:,} {what}{plural}: choose 0 to {count - 1}."
        )


def from_start(position: int, count: int) -> int:
    """A negative position counts from the end. One that the text doesn't have stays as it is."""
    return position + count if -count <= position < 0 else position


def checked_position(position: int, count: int, owner: str = "This text") -> int:
    """Counted from the start. A negative one counts from the end."""
    position = from_start(position, count)
    if position < 0:
        raise ExplorerError(
            f"There is no position {position}. {owner} has {count:,}: from the end, choose -{count} to -1."
        )
    check_index("position", position, count, owner)
    return position


def check_number(name: str, value: object) -> None:
    """Whole numbers travel between processes in 64 bits."""
    if isinstance(value, int) and abs(value) >= 2**63:
        raise ExplorerError(f"{name} is too large. Give a number of at most 18 digits.")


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
