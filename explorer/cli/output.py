"""Records on standard output; progress, notes and errors on standard error."""

import signal
from collections.abc import Callable, Iterable, Sequence

from rich.color import ColorSystem
from rich.console import COLOR_SYSTEMS, Console
from rich.segment import Segment

from explorer.drawing import palette, text
from explorer.drawing.lines import Line, note_lines
from explorer.drawing.progress import describe_progress
from explorer.drawing.themes import colour_system, recoloured
from explorer.errors import Fatal
from explorer.records.base import Provenance, Record
from explorer.records.formats import Format
from explorer.records.preferences import Theme
from explorer.records.status import Progress

_WIDTH_WHEN_PIPED = 100
_NARROWEST = 40
_CLEAR_LINE = "\r\x1b[K"


OUT, ERR = 1, 2


def write(descriptor: int, content: bytes) -> None:
    try:
        with open(descriptor, "wb", closefd=False) as stream:
            stream.write(content)
    except BrokenPipeError:  # as after `| head`
        raise SystemExit(128 + signal.SIGPIPE) from None
    except OSError as error:
        name = "standard output" if descriptor == OUT else "standard error"
        raise Fatal(f"Can't write to {name}: {error.strerror}.") from error


class Output:
    def __init__(
        self, format: Format | None = None, theme: Theme = "dark", write: Callable[[int, bytes], None] = write
    ) -> None:
        """Without a `format`, it draws for the terminal."""
        self._format, self._theme, self._write = format, theme, write
        self._out, self._err = Console(), Console(stderr=True)
        self.wants_data = format not in (None, "svg")
        self.width = max(self._out.width if self._out.file.isatty() else _WIDTH_WHEN_PIPED, _NARROWEST)
        self.colours = None if self._out.no_color else colour_system(self._out.color_system)
        if format == "svg":
            self.width, self.colours = _WIDTH_WHEN_PIPED, "truecolor"

    def progress(self, progress: Progress) -> None:
        self.working(describe_progress(progress))
        if not self._err.file.isatty() and progress.total_bytes and not progress.done_bytes:
            self.say(f"Downloading {progress.subject}, {text.byte_size(progress.total_bytes)}.")

    def working(self, status: str) -> None:
        if self._err.file.isatty():
            self._write(ERR, (_CLEAR_LINE + f"{status}…"[: self._err.width - 1]).encode())

    def data(self, record: Record) -> None:
        from explorer.drawing.export.data import data_of

        assert self._format is not None
        self._print(OUT, data_of(record, self._format))
        self._warn(() if self._format == "json" else record.notes)

    def picture(self, lines: Iterable[Line], notes: Sequence[str] = (), provenance: Provenance | None = None) -> None:
        if self._format == "svg":
            from explorer.drawing.export.svg import svg_of

            noted = [*lines, *note_lines(list(dict.fromkeys(notes)), self.width)]
            self._print(OUT, svg_of(noted, self._theme, provenance))
        else:
            self._print(OUT, self._encoded(lines, self._out))
        self._warn(notes)

    def _warn(self, notes: Iterable[str]) -> None:
        warnings = ([Segment(text.visible(note), palette.WARNING)] for note in dict.fromkeys(notes))
        self._write(ERR, self._encoded(warnings, self._err))

    def say(self, message: str) -> None:
        self._print(ERR, f"{text.visible(message)}\n".encode())

    def _print(self, descriptor: int, content: bytes) -> None:
        if self._err.file.isatty():
            self._write(ERR, _CLEAR_LINE.encode())
        self._write(descriptor, content)

    def _encoded(self, lines: Iterable[Line], stream: Console) -> bytes:
        system = COLOR_SYSTEMS.get(colour_system(stream.color_system) or "")
        return "".join(
            "".join(self._styled(segment, system, stream.no_color) for segment in line) + "\n" for line in lines
        ).encode()

    def _styled(self, segment: Segment, system: ColorSystem | None, no_colour: bool) -> str:
        if system is None or not segment.style:
            return segment.text
        style = segment.style.without_color if no_colour else segment.style
        return recoloured(style, self._theme, system).render(segment.text, color_system=system)
