"""This process's standard output and error, described so that a server can draw for them too."""

import signal
from collections.abc import Callable

from msgspec import Struct
from rich.console import Console

from explorer.drawing.themes import colour_system
from explorer.errors import Fatal
from explorer.records.preferences import Theme

OUT, ERR = 1, 2

Write = Callable[[int, bytes], None]


class Stream(Struct, frozen=True):
    is_terminal: bool
    width: int
    colours: str | None
    """As Rich names the system."""
    no_colour: bool


class Streams(Struct, frozen=True):
    out: Stream
    err: Stream
    theme: Theme


def own_streams(theme: Theme) -> Streams:
    out, err = (
        Stream(console.file.isatty(), console.width, colour_system(console.color_system), console.no_color)
        for console in (Console(), Console(stderr=True))
    )
    return Streams(out, err, theme)


def write(descriptor: int, content: bytes) -> None:
    try:
        with open(descriptor, "wb", closefd=False) as stream:
            stream.write(content)
    except BrokenPipeError:  # as after `| head`
        raise SystemExit(128 + signal.SIGPIPE) from None
    except OSError as error:
        name = "standard output" if descriptor == OUT else "standard error"
        raise Fatal(f"Can't write to {name}: {error.strerror}.") from error
