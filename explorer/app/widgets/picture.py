"""Shows ready-made lines, and sends the terminal only what changed."""

from collections.abc import Iterator
from itertools import accumulate, zip_longest

from rich.segment import Segment
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from explorer.app.screen_diff import is_run
from explorer.drawing import palette
from explorer.drawing.lines import Line, width_of

# Skipping fewer cells than this takes more bytes than sending them.
_SHORTEST_GAP = 4


class Picture(Widget):
    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.lines: list[Line] = []

    def show(self, lines: list[Line]) -> None:
        blank: Line = []
        pairs = enumerate(zip_longest(self.lines, lines, fillvalue=blank))
        changed = [Region(x, y, end - x, 1) for y, (old, new) in pairs if old != new for x, end in _changes(old, new)]
        self.lines = lines
        if changed:
            self.refresh(*changed)

    def render_line(self, y: int) -> Strip:
        strip = Strip(self.lines[y] if y < len(self.lines) else []).adjust_cell_length(self.size.width)
        return strip.apply_style(palette.PAGE)


def _changes(old: Line, new: Line) -> list[list[int]]:
    """The start and end of each stretch of cells that differs."""
    before = set(_placed(old))
    # Padding that still ends where it did has changed only at its start.
    runs = {(x + len(part.text), part.text[0], part.style): x for x, part in before if is_run(part)}
    changed = [
        (x, runs.get((end, part.text[0], part.style), end) if is_run(part) else end)
        for x, part in _placed(new)
        if (x, part) not in before and (end := x + part.cell_length)
    ]
    stretches: list[list[int]] = []
    for start, end in (*changed, (width_of(new), width_of(old))):
        if start < end and stretches and start - stretches[-1][1] < _SHORTEST_GAP:
            stretches[-1][1] = end
        elif start < end:
            stretches.append([start, end])
    return stretches


def _placed(line: Line) -> Iterator[tuple[int, Segment]]:
    return zip(accumulate((segment.cell_length for segment in line), initial=0), line, strict=False)
