"""A long row of tokens or characters, broken into lines and shown a page at a time."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate, chain

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from explorer.drawing import palette
from explorer.drawing.lines import Line, clip

MARGIN = 2


class Flow:
    """Lays its items out once, so that a cursor move costs the same in a long text as in a short one."""

    def __init__(self, items: Sequence[str], style_of: Callable[[int], Style], width: int, gap: str = " ") -> None:
        self._items, self._style_of, self._gap = items, style_of, gap
        self._width = max(width - 2 * MARGIN, 1)
        edges = [0, *accumulate(cell_len(item) + len(gap) for item in items)]
        self._last_full_line = min(bisect_left(edges, edges[-1] - self._width - len(gap)), len(items) - 1)
        self._starts = [0]
        while self._starts[-1] < len(items):
            start = self._starts[-1]
            self._starts.append(max(bisect_right(edges, edges[start] + self._width + len(gap)) - 1, start + 1))

    @property
    def height(self) -> int:
        return max(len(self._starts) - 1, 1)

    def page(self, marked: range, height: int | None = None, shade: Callable[[int], Style] | None = None) -> list[Line]:
        """The lines around the marked items. Arrows show that there is more.

        With `shade`, every item takes its style from that, and the marked ones stand in brackets. An empty range
        marks nothing, and still chooses the page.
        """
        if not self._items:
            return [[]]
        height = min(height or self.height, self.height)
        line = min(bisect_right(self._starts, marked.start) - 1, self.height - 1)
        first = min(line // height * height, self.height - height)
        spans = [range(self._starts[index], self._starts[index + 1]) for index in range(first, first + height)]
        if first == self.height - 1:
            spans = [range(self._last_full_line, len(self._items))]  # a last line on its own is filled from before
        lines = [self._shaded(span, marked, shade) if shade else self._line(span, marked) for span in spans]
        if first > 0:
            lines[0][0] = Segment("‹" if shade else "‹ ", palette.MUTED)
        if first + height < self.height:
            lines[-1].append(Segment("›" if shade else " ›", palette.MUTED))
        return lines

    def _shaded(self, span: range, marked: range, shade: Callable[[int], Style]) -> Line:
        def gap(at: int) -> Segment:
            opens, closes = at == marked.start and at in span, at == marked.stop and at > span.start
            return Segment("[" if opens else "]", palette.MARK) if marked and (opens or closes) else Segment(" ")

        items = ((gap(at), Segment(clip(self._items[at], self._width), shade(at))) for at in span)
        return [Segment(" "), *chain.from_iterable(items), gap(span.stop)]

    def _line(self, span: range, marked: range) -> Line:
        segments = []
        for at in span:
            style = palette.CURSOR if at in marked else self._style_of(at)
            segments += [Segment(clip(self._items[at], self._width), style), Segment(self._gap, palette.PLAIN)]
        return [Segment(" " * MARGIN), *Segment.simplify(segment for segment in segments[:-1] if segment.text)]
