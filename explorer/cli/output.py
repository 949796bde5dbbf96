"""Records on standard output; progress, notes and errors on standard error."""

from collections.abc import Callable, Iterable

from rich.color import ColorSystem
from rich.console import COLOR_SYSTEMS
from rich.segment import Segment

from explorer.cli.streams import ERR, OUT, Stream, Streams, own_streams, write
from explorer.records import codec
from explorer.records.base import Record
from explorer.records.status import Progress
from explorer.render import palette, text
from explorer.render.lines import Line
from explorer.render.progress import describe_progress
from explorer.render.themes import recoloured

_WIDTH_WHEN_PIPED = 100
_NARROWEST = 40
_CLEAR_LINE = "\r\x1b[K"


class Output:
    def __init__(
        self, as_json: bool = False, streams: Streams | None = None, write: Callable[[int, bytes], None] = write
    ) -> None:
        self.as_json, self._streams, self._write = as_json, streams or own_streams("dark"), write
        out = self._streams.out
        self.width = max(out.width if out.is_terminal else _WIDTH_WHEN_PIPED, _NARROWEST)
        self.colours = None if out.no_colour else out.colours

    def progress(self, progress: Progress) -> None:
        self.working(describe_progress(progress))
        if not self._streams.err.is_terminal and progress.total_bytes and not progress.done_bytes:
            self.say(f"Downloading {progress.subject}, {text.byte_size(progress.total_bytes)}.")

    def working(self, status: str) -> None:
        err = self._streams.err
        self._write(ERR, (_CLEAR_LINE + f"{status}…"[: err.width - 1]).encode() * err.is_terminal)

    def show(self, record: Record, draw: Callable[[], Iterable[Line]]) -> None:
        """The record itself as JSON, or else its picture and its notes."""
        if self.as_json:
            self.json(record)
        else:
            self.picture(draw(), record.notes)

    def json(self, record: Record) -> None:
        self._print(OUT, codec.to_json(record) + b"\n")

    def picture(self, lines: Iterable[Line], notes: Iterable[str] = ()) -> None:
        self._print(OUT, self._encoded(lines, self._streams.out))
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
