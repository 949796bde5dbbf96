"""A heatmap of tokens against tokens, with labels down the side and along the bottom."""

from rich.cells import cell_len
from rich.segment import Segment

from explorer.records.base import Array
from explorer.render import heatmap, palette, text
from explorer.render.lines import FRAME_HEIGHT, FRAME_WIDTH, Line, centre, right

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


class Grid:
    """The part of the picture that doesn't depend on the cursor."""

    def __init__(
        self, values: Array, labels: list[str], width: int, height: int, colours: str | None, first: int = 0
    ) -> None:
        """`values` can be pooled, with fewer cells than labels. `first` is the first label's position in the text."""
        self._first = first
        self._labels = labels
        self._tokens = tokens = len(labels)
        self._rows, self._columns = rows, columns = values.shape
        self._label_width = _label_width(tokens, width)
        lines, cells = _room(tokens, width, height)
        self._half_lines = _half_lines(rows, lines)
        self._cell_width = max(min(cells // columns, _WIDEST_CELL), 1)
        halves = [row for row in range(rows) for _ in range(self._half_lines)]
        self.lines = heatmap.paint(values, halves, self._cell_width, colours)
        self.has_masked = bool((values < 0).any())
        self._first_on_line = {self._line_of(position): position for position in reversed(range(tokens))}

    def body(self, row: int | None, column: int | None, height: int | None) -> list[Line]:
        """Marks a row and a column on the axes. With a panel's `height`, it is centred in that."""
        lines = [[self._row_label(line, row), Segment(" "), *cells] for line, cells in enumerate(self.lines)]
        above = 0 if height is None else (height - FRAME_HEIGHT - len(lines) - _AXIS_HEIGHT) // 2
        return [*[[]] * above, *lines, self._column_axis(column)]

    def _row_label(self, line: int, query: int | None) -> Segment:
        is_query = query is not None and self._line_of(query) == line
        position = query if is_query else self._first_on_line.get(line)
        if position is None:
            return Segment(" " * self._label_width)
        number = right(str(self._first + position), len(str(self._first + self._tokens - 1)))
        label = right(text.token(self._labels[position]), self._label_width - len(number) - 1)
        return Segment(f"{label} {number}", palette.CURSOR if is_query else palette.MUTED)

    def _column_axis(self, key: int | None) -> Line:
        """Tokens where the columns are wide enough for them, and positions where they aren't."""
        size = self._cell_width
        if size >= _NARROWEST_LABEL:
            marks = {self._x_of(at): centre(text.token(self._labels[at]), size - 1) for at in range(self._tokens)}
        else:
            digits = len(str(self._first + self._tokens - 1))
            cells_per_token = size * self._columns / self._tokens
            strides = (stride * 10**power for power in range(8) for stride in (1, 2, 5))
            stride = next(stride for stride in strides if stride * cells_per_token >= digits + 1 + (size < 3))
            marks = {self._x_of(at): str(self._first + at) for at in range(-self._first % stride, self._tokens, stride)}
            marks = {x: mark for x, mark in marks.items() if x + len(mark) <= size * self._columns}
        key_x = None if key is None else self._x_of(key)
        if key_x is not None:
            mark = (
                marks[key_x]
                if size >= _NARROWEST_LABEL
                else "▲" * (size == 1) + str(self._first + (key or 0)) * (size > 1)
            )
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
