"""A heatmap of tokens against tokens, with labels down the side and along the bottom."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.segment import Segment

from explorer.compat.caching import cached_property
from explorer.drawing import heatmap, palette, text
from explorer.drawing.lines import FRAME_HEIGHT, FRAME_WIDTH, Line, centre, right
from explorer.records.base import Array

_AXIS_HEIGHT = 1
_WIDEST_CELL = 12
_TALLEST_CELL = 4
_NARROWEST_LABEL = 5


def resolution(tokens: int, width: int, height: int) -> tuple[int, int]:
    """The most rows and columns that a panel of this size can draw."""
    lines, cells = _room(tokens, width, height)
    return min(tokens, 2 * lines), min(tokens, cells)


def _label_width(tokens: int, width: int) -> int:
    return len(str(tokens - 1)) + (13 if width >= 90 else 8)


def _room(tokens: int, width: int, height: int) -> tuple[int, int]:
    cells = width - FRAME_WIDTH - _label_width(tokens, width) - 1
    return max(height - FRAME_HEIGHT - _AXIS_HEIGHT, 1), max(cells, 1)


def _half_lines(rows: int, lines: int) -> int:
    """A row's height. Whole lines keep labels level with their rows, which matters only in low rows."""
    height = min(2 * lines // rows, 2 * _TALLEST_CELL)
    return 2 if height == 3 else max(height, 1)


class Axis(NamedTuple):
    positions: Sequence[int]
    labels: Sequence[str]
    prefixes: Sequence[str] | None = None
    """By position, something to write before a label."""

    def label(self, index: int) -> str:
        return (self.prefixes[self.positions[index]] if self.prefixes else "") + text.token(self.labels[index])


class Grid:
    """The part of the picture that doesn't depend on the cursor."""

    def __init__(
        self, values: Array, rows: Axis, columns: Axis, width: int, height: int, colours: str | None, top: float = 1
    ) -> None:
        """`values` can be pooled, with fewer cells than the axes have labels."""
        self._values, self._rows, self._columns, self._colours, self._top = values, rows, columns, colours, top
        self._digits = len(str(rows.positions[-1]))
        tokens = max(len(rows.labels), len(columns.labels), rows.positions[-1] + 1)
        lines, cells = _room(tokens, width, height)
        self._label_width = _label_width(tokens, width) - max(values.shape[1] - cells, 0)
        self._cell_width = max(min(cells // values.shape[1], _WIDEST_CELL), 1)
        # A cell is never much taller than it is wide.
        self._half_lines = min(_half_lines(len(values), lines), self._cell_width + self._cell_width % 2)
        halves = [row for row in range(len(values)) for _ in range(self._half_lines)]
        self.lines = heatmap.paint(values, halves, self._cell_width, colours, top)
        # Without colours, a character can't show two rows.
        self.merges_rows = self._half_lines == 1 and len(values) > 1 and palette.ramp(colours) is None
        self.has_masked = bool((values < 0).any())
        self._first_on_line = {self._line_of(row): row for row in reversed(range(len(rows.labels)))}

    def body(self, row: int | None, column: int | None, height: int | None) -> list[Line]:
        """Marks a row, a column and their cell. With a panel's `height`, it is centred in that."""
        drawn = list(self.lines)
        if row is not None and column is not None:
            drawn[self._line_of(row)] = self._with_cursor(row, column)
        lines = [[self._row_label(line, row), Segment(" "), *cells] for line, cells in enumerate(drawn)]
        above = 0 if height is None else (height - FRAME_HEIGHT - len(lines) - _AXIS_HEIGHT) // 2
        return [*[[]] * above, *lines, self._column_axis(column)]

    def _with_cursor(self, row: int, column: int) -> Line:
        y, x = self._cell_row(row), self._x_of(column)
        half = y % 2 if self._half_lines == 1 else None
        showing = y if half is None else y ^ 1
        under = self._values[showing, x // self._cell_width] / self._top if showing < len(self._values) else -1
        line = self.lines[self._line_of(row)]
        return heatmap.marked(line, x + (self._cell_width - 1) // 2, half, float(under), self._colours)

    def _row_label(self, line: int, marked: int | None) -> Segment:
        is_marked = marked is not None and self._line_of(marked) == line
        row = marked if is_marked else self._first_on_line.get(line)
        if row is None:
            return Segment(" " * self._label_width)
        label = right(self._rows.label(row), self._label_width - self._digits - 1)
        style = palette.CURSOR if is_marked else palette.MUTED
        return Segment(f"{label} {self._rows.positions[row]:>{self._digits}}", style)

    @cached_property
    def _marks(self) -> dict[int, str]:
        """Tokens where the columns are wide enough for them, and positions where they aren't."""
        size, positions = self._cell_width, self._columns.positions
        if size >= _NARROWEST_LABEL:
            return {self._x_of(at): centre(self._columns.label(at), size - 1) for at in range(len(positions))}
        room = size * self._values.shape[1]
        strides = (stride * 10**power for power in range(8) for stride in (1, 2, 5))
        needed = len(str(positions[-1])) + 1 + (size < 3)
        stride = next(stride for stride in strides if stride * room / len(positions) >= needed)
        marks = {self._x_of(at): str(positions[at]) for at in range(-positions[0] % stride, len(positions), stride)}
        return {x: mark for x, mark in marks.items() if x + len(mark) <= room}

    def _column_axis(self, column: int | None) -> Line:
        marks, size = self._marks, self._cell_width
        marked_x = None if column is None else self._x_of(column)
        if column is not None and marked_x is not None and size < _NARROWEST_LABEL:
            mark = str(self._columns.positions[column])
            mark = mark if size > 1 and marked_x + len(mark) <= size * self._values.shape[1] else "▲"
            clear = marked_x + len(mark) + 1
            marks = {x: other for x, other in marks.items() if x + len(other) < marked_x or x >= clear}
            marks[marked_x] = mark
        line, reached = [Segment(" " * (self._label_width + 1), palette.MUTED)], 0
        for x, mark in sorted(marks.items()):
            line += [
                Segment(" " * (x - reached), palette.MUTED),
                Segment(mark, palette.CHOSEN if x == marked_x else palette.MUTED),
            ]
            reached = x + cell_len(mark)
        return list(Segment.simplify(line))

    def _cell_row(self, row: int) -> int:
        return row * len(self._values) // len(self._rows.labels)

    def _line_of(self, row: int) -> int:
        return (self._cell_row(row) * self._half_lines + (self._half_lines - 1) // 2) // 2

    def _x_of(self, column: int) -> int:
        return int(column * self._values.shape[1] // len(self._columns.labels) * self._cell_width)
