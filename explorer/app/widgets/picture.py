"""Shows ready-made lines, and sends the terminal only what changed."""

from functools import lru_cache
from itertools import accumulate, pairwise, zip_longest

from rich.segment import Segment
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from explorer.app.screen_diff import is_run
from explorer.drawing import palette
from explorer.drawing.lines import Line, width_of, widths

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
        line = self.lines[y] if y < len(self.lines) else []
        return Strip(map(_on_page, line), width_of(line)).adjust_cell_length(self.size.width, palette.PAGE)


@lru_cache(maxsize=8192)
def _on_page(segment: Segment) -> Segment:
    return Segment(segment.text, palette.PAGE + segment.style)


def _changes(old: Line, new: Line) -> list[list[int]]:
    """The start and end of each stretch of cells that differs."""
    old_edges, new_edges = (list(accumulate(widths(line), initial=0)) for line in (old, new))
    starting, ending = dict(zip(old_edges, old, strict=False)), dict(zip(old_edges[1:], old, strict=True))
    changed = []
    for part, (x, end) in zip(new, pairwise(new_edges), strict=True):
        if part != starting.get(x):
            # Padding that still ends where it did has changed only at its start.
            before = ending.get(end) if is_run(part) else None
            is_same_run = before and is_run(before) and (before.text[0], before.style) == (part.text[0], part.style)
            changed.append((x, end - len(before.text) if before and is_same_run else end))
    stretches: list[list[int]] = []
    for start, end in (*changed, (new_edges[-1], old_edges[-1])):
        if start < end and stretches and start - stretches[-1][1] < _SHORTEST_GAP:
            stretches[-1][1] = end
        elif start < end:
            stretches.append([start, end])
    return stretches
