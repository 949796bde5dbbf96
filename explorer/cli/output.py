"""Records on standard output; progress, notes and errors on standard error."""

from collections.abc import Callable, Iterable, Sequence

from rich.color import ColorSystem
from rich.console import COLOR_SYSTEMS
from rich.segment import Segment

from explorer.cli.streams import ERR, OUT, Stream, Streams, Write, own_streams, write
from explorer.drawing import palette, text
from explorer.drawing.lines import Line, note_lines
from explorer.drawing.progress import describe_progress
from explorer.drawing.themes import recoloured
from explorer.records.base import Record
from explorer.records.formats import Format
from explorer.records.status import Progress

_WIDTH_WHEN_PIPED = 100
_NARROWEST = 40
_CLEAR_LINE = "\r\x1b[K"


class Output:
    def __init__(self, format: Format | None = None, streams: Streams | None = None, write: Write = write) -> None:
        """Without a `format`, it draws for the terminal."""
        self._format, self._streams, self._write = format, streams or own_streams("dark"), write
        self.wants_data, out = format not in (None, "svg"), self._streams.out
        self.width = max(out.width if out.is_terminal else _WIDTH_WHEN_PIPED, _NARROWEST)
        self.colours = None if out.no_colour else out.colours
        if format == "svg":
            self.width, self.colours = _WIDTH_WHEN_PIPED, "truecolor"

    def progress(self, progress: Progress) -> None:
        self.working(describe_progress(progress))
        if not self._streams.err.is_terminal and progress.total_bytes and not progress.done_bytes:
            self.say(f"Downloading {progress.subject}, {text.byte_size(progress.total_bytes)}.")

    def working(self, status: str) -> None:
        err = self._streams.err
        self._write(ERR, (_CLEAR_LINE + f"{status}…"[: err.width - 1]).encode() * err.is_terminal)

    def show(self, record: Record, draw: Callable[[], Iterable[Line]]) -> None:
        if self.wants_data:
            self.data(record)
        else:
            self.picture(draw(), record.notes)

    def data(self, record: Record) -> None:
        from explorer.drawing.export.data import data_of

        assert self._format is not None
        self._print(OUT, data_of(record, self._format))
        self._warn(() if self._format == "json" else record.notes)

    def picture(self, lines: Iterable[Line], notes: Sequence[str] = ()) -> None:
        if self._format == "svg":
            from explorer.drawing.export.svg import svg_of

            noted = [*lines, *note_lines(list(dict.fromkeys(notes)), self.width)]
            self._print(OUT, svg_of(noted, self._streams.theme))
        else:
            self._print(OUT, self._encoded(lines, self._streams.out))
        self._warn(notes)

    def _warn(self, notes: Iterable[str]) -> None:
        warnings = ([Segment(text.visible(note), palette.WARNING)] for note in dict.fromkeys(notes))
        self._write(ERR, self._encoded(warnings, self._streams.err))

    def say(self, message: str) -> None:
        self._print(ERR, f"{text.visible(message)}\n".encode())

    def _print(self, descriptor: int, content: bytes) -> None:
        self._write(ERR, _CLEAR_LINE.encode() * self._streams.err.is_terminal)
        self._write(descriptor, content)

    def _encoded(self, lines: Iterable[Line], stream: Stream) -> bytes:
        system = COLOR_SYSTEMS.get(stream.colours or "")
        return "".join(
            "".join(self._styled(segment, system, stream.no_colour) for segment in line) + "\n" for line in lines
        ).encode()

    def _styled(self, segment: Segment, system: ColorSystem | None, no_colour: bool) -> str:
        if system is None or not segment.style:
            return segment.text
        style = segment.style.without_color if no_colour else segment.style
        return recoloured(style, self._streams.theme, system).render(segment.text, color_system=system)
