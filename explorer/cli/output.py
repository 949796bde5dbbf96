"""Records on standard output; progress, notes and errors on standard error."""

import sys
from collections.abc import Callable, Iterable

from rich.console import Console
from rich.segment import Segment, Segments
from rich.text import Text

from explorer.records import codec
from explorer.records.base import Record
from explorer.records.status import Progress
from explorer.render import palette, text
from explorer.render.lines import Line
from explorer.render.progress import describe_progress

_WIDTH_WHEN_PIPED = 100
_NARROWEST = 40
_CLEAR_LINE = "\r\x1b[K"


class Output:
    def __init__(self, as_json: bool = False) -> None:
        self.as_json = as_json
        self._out, self._err = Console(), Console(stderr=True, soft_wrap=True)
        self.width = max(self._out.width if self._out.is_terminal else _WIDTH_WHEN_PIPED, _NARROWEST)
        self.colours = None if self._out.no_color else self._out.color_system

    def progress(self, progress: Progress) -> None:
        self.working(describe_progress(progress))
        if not sys.stderr.isatty() and progress.total_bytes and not progress.done_bytes:
            print(f"Downloading {progress.subject}, {text.byte_size(progress.total_bytes)}.", file=sys.stderr)

    def working(self, status: str) -> None:
        if sys.stderr.isatty():
            sys.stderr.write(_CLEAR_LINE + f"{status}…"[: self._err.width - 1])
            sys.stderr.flush()

    def show(self, record: Record, draw: Callable[[], Iterable[Line]]) -> None:
        """The record itself as JSON, or else its picture and its notes."""
        if self.as_json:
            self.json(record)
        else:
            self.picture(draw(), record.notes)

    def json(self, record: Record) -> None:
        self._end_progress()
        sys.stdout.buffer.write(codec.to_json(record) + b"\n")
        sys.stdout.flush()

    def picture(self, lines: Iterable[Line], notes: Iterable[str] = ()) -> None:
        self._end_progress()
        self._out.print(Segments(segment for line in lines for segment in (*line, Segment.line())), crop=False)
        for note in dict.fromkeys(notes):
            self._err.print(Text(text.visible(note), palette.WARNING))

    def error(self, message: str) -> None:
        self._end_progress()
        self._err.print(Text(text.visible(message)))

    def _end_progress(self) -> None:
        if sys.stderr.isatty():
            sys.stderr.write(_CLEAR_LINE)
            sys.stderr.flush()
