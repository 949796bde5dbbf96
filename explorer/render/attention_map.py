"""One head as a heatmap, with queries down the side and keys along the bottom."""

from functools import lru_cache

from rich.cells import cell_len
from rich.segment import Segment

from explorer.records.attention import AttentionMap
from explorer.render import heatmap, palette, text
from explorer.render.lines import FRAME_HEIGHT, FRAME_WIDTH, Line, centre, frame, heading, right

_AXIS_HEIGHT = 1
_WIDEST_CELL = 12
_TALLEST_CELL = 4
_NARROWEST_LABEL = 5


def resolution(tokens: int, width: int, height: int) -> tuple[int, int]:
    """The most rows and columns that a panel of this size can draw."""
    lines, cells = _room(tokens, width, height)
    return min(tokens, 2 * lines), min(tokens, cells)


@lru_cache(maxsize=1)
def map_panel(
    record: AttentionMap,
    width: int,
    height: int,
    colours: str | None,
    query: int | None = None,
    key: int | None = None,
    shrink: bool = False,
) -> list[Line]:
    """Marks the `query`'s row and the `key`'s column on the axes. With `shrink`, spare lines are left out."""
    grid = _grid(record, width, height, colours)
    rows = [[grid.query_label(line, query), Segment(" "), *cells] for line, cells in enumerate(grid.lines)]
    body = [*rows, grid.key_axis(key)]
    above = 0 if shrink else (height - FRAME_HEIGHT - len(body)) // 2
    pooled = record.cells.shape != (len(record.labels),) * 2
    detail = "max-pooled" if pooled else ""
    if width >= 56:
        detail = "largest weight per cell" if pooled else "rows look at columns"
    legend = heatmap.legend(colours, width)
    if grid.has_masked:
        legend.append(Segment(" · blank: masked", palette.MUTED))
    title = heading(f"layer {record.layer} · head {record.head}", detail)
    return frame([*[[]] * above, *body], width, None if shrink else height, title, legend)


def _label_width(tokens: int, width: int) -> int:
    return len(str(tokens - 1)) + (13 if width >= 90 else 8)


def _room(tokens: int, width: int, height: int) -> tuple[int, int]:
    cells = width - FRAME_WIDTH - _label_width(tokens, width) - 1
    return max(height - FRAME_HEIGHT - _AXIS_HEIGHT, 1), max(cells, 1)


def _half_lines(rows: int, lines: int) -> int:
    """A row's height. Whole lines keep labels level with their rows, which matters only in low rows."""
    height = min(2 * lines // rows, 2 * _TALLEST_CELL)
    return 2 if height == 3 else max(height, 1)


class _Grid:
    """The part of the picture that doesn't depend on the cursor."""

    def __init__(self, record: AttentionMap, width: int, height: int, colours: str | None) -> None:
        self._labels = record.labels
        self._tokens = tokens = len(record.labels)
        self._rows, self._columns = rows, columns = record.cells.shape
        self._label_width = _label_width(tokens, width)
        lines, cells = _room(tokens, width, height)
        self._half_lines = _half_lines(rows, lines)
        self._cell_width = max(min(cells // columns, _WIDEST_CELL), 1)
        halves = [row for row in range(rows) for _ in range(self._half_lines)]
        self.lines = heatmap.paint(record.cells, halves, self._cell_width, colours)
        self.has_masked = bool((record.cells < 0).any())
        self._first_on_line = {self._line_of(position): position for position in reversed(range(tokens))}

    def query_label(self, line: int, query: int | None) -> Segment:
        is_query = query is not None and self._line_of(query) == line
        position = query if is_query else self._first_on_line.get(line)
        if position is None:
            return Segment(" " * self._label_width)
        number = right(str(position), len(str(self._tokens - 1)))
        label = right(text.token(self._labels[position]), self._label_width - len(number) - 1)
        return Segment(f"{label} {number}", palette.CURSOR if is_query else palette.MUTED)

    def key_axis(self, key: int | None) -> Line:
        """Tokens where the columns are wide enough for them, and positions where they aren't."""
        size = self._cell_width
        if size >= _NARROWEST_LABEL:
            marks = {self._x_of(at): centre(text.token(self._labels[at]), size - 1) for at in range(self._tokens)}
        else:
            digits = len(str(self._tokens - 1))
            cells_per_token = size * self._columns / self._tokens
            strides = (stride * 10**power for power in range(8) for stride in (1, 2, 5))
            stride = next(stride for stride in strides if stride * cells_per_token >= digits + 1 + (size < 3))
            marks = {self._x_of(at): str(at) for at in range(0, self._tokens, stride)}
            marks = {x: mark for x, mark in marks.items() if x + len(mark) <= size * self._columns}
        key_x = None if key is None else self._x_of(key)
        if key_x is not None:
            mark = marks[key_x] if size >= _NARROWEST_LABEL else "▲" * (size == 1) + str(key) * (size > 1)
            clear = range(key_x, key_x + cell_len(mark) + 1)
            marks = {x: other for x, other in marks.items() if x + cell_len(other) < key_x or x >= clear.stop}
            marks[key_x] = mark
        line, reached = [Segment(" " * (self._label_width + 1), palette.MUTED)], 0
        for x, mark in sorted(marks.items()):
            line += [
                Segment(" " * (x - reached), palette.MUTED),
                Segment(mark, palette.CHOSEN if x == key_x else palette.MUTED),
            ]
            reached = x + cell_len(mark)
        return list(Segment.simplify(line))

    def _line_of(self, position: int) -> int:
        row = position * self._rows // self._tokens
        return int(row * self._half_lines + self._half_lines // 2 - (self._half_lines % 2 == 0)) // 2

    def _x_of(self, position: int) -> int:
        return int(position * self._columns // self._tokens * self._cell_width)


_grid = lru_cache(maxsize=2)(_Grid)
