"""A grid of named rows and columns, coloured by the sign and size of each cell's value."""

import math
from collections.abc import Container, Mapping, Sequence
from functools import cache

from rich.segment import Segment
from rich.style import Style

from explorer.drawing import palette
from explorer.drawing.lines import Line, centre, left, page_start, right

Cell = tuple[int, int]
ABOUT = "≈"
"""Marks an estimate."""

_LEVELS = len(palette.SIGNED) // 2
_WIDEST, _NARROWEST_WITH_FIGURE, _TALLEST = 9, 5, 3


def largest(values: Sequence[float | None]) -> float:
    return max((abs(value) for value in values if value is not None and math.isfinite(value)), default=0) or 1


def signed_shade(value: float, top: float, colours: str | None) -> Style:
    return _style(_level(value, top), bool(palette.ramp(colours))) if math.isfinite(value) else palette.WARNING


def _level(value: float, top: float) -> int:
    """The power keeps smaller values visible, without making a picture of noise."""
    return round(math.copysign(min(abs(value) / top, 1) ** 0.75 * _LEVELS, value))


@cache
def _style(level: int, has_colours: bool) -> Style:
    if not has_colours:
        return Style(bold=abs(level) > 2, reverse=abs(level) > 3)
    return palette.text_on(palette.SIGNED[level + _LEVELS])


def signed_legend(top: float, colours: str | None, only_positive: bool = False) -> Line:
    if not palette.ramp(colours):
        return []
    swatches = [Segment(" ", _style(level, True)) for level in range(-_LEVELS, _LEVELS + 1)]
    upper = [*swatches[_LEVELS:], Segment(f" {top:.3g}", palette.MUTED)]
    return (
        [Segment("0 ", palette.MUTED), *upper]
        if only_positive
        else [Segment(f"{-top:.3g} ", palette.MUTED), *swatches[:_LEVELS], *upper]
    )


def signed_grid(
    rows: Sequence[str],
    columns: Sequence[str],
    values: Mapping[Cell, float | None],
    top: float,
    width: int,
    height: int | None,
    colours: str | None,
    cursor: Cell | None = None,
    narrowest: int = 2,
    estimated: Container[Cell] = (),
) -> list[Line]:
    """The page that has the cursor, or without a `height` all. A cell that is None is still to come."""
    margin = max(map(len, rows))
    size = max(min((width - margin - 1) // len(columns), _WIDEST), narrowest)
    across, down = max((width - margin - 1) // size, 1), len(rows) if height is None else max(height - 1, 1)
    tall = 1 if height is None else max(min(down // len(rows), size // 3, _TALLEST), 1)
    top_row, left_column = (
        page_start(at, room, len(names))
        for at, room, names in zip(cursor or (0, 0), (down, across), (rows, columns), strict=True)
    )

    def cell(y: int, x: int, with_text: bool) -> Line:
        value, is_cursor = values.get((y, x)), (y, x) == cursor and with_text
        style = palette.MUTED if value is None else signed_shade(value, top, colours)
        if (y, x) not in values or not with_text:
            content = ""
        elif value is None:
            content = "·"
        else:
            mark = ABOUT if (y, x) in estimated else ""
            content = mark + _figure(value, top, size - len(mark), colours, is_cursor)
        if is_cursor:
            inside = [Segment(centre(content, size - 2), style)] if size > 2 else []
            return [Segment("[", palette.MARK), *inside, Segment("]", palette.MARK)]
        return [Segment(centre(content, size), style)]

    def title(x: int) -> Segment:
        name = centre(columns[x], size - (size > 3)) if len(columns[x]) <= size or size > 3 else columns[x][: size - 1]
        return Segment(left(name, size), palette.CHOSEN if cursor and x == cursor[1] else palette.MUTED)

    lines: list[Line] = []
    for start in range(0, len(columns), across) if height is None else [left_column]:
        shown = range(start, min(start + across, len(columns)))
        more = ("‹" if start > 0 else "") + ("›" if shown.stop < len(columns) else "")
        more = more or ("▴" if top_row > 0 else "") + ("▾" if top_row + down < len(rows) else "")
        lines.append([Segment(left(more, margin + 1), palette.ACCENT), *map(title, shown)])
        for y in range(top_row, min(top_row + down, len(rows))):
            for part in range(tall):
                with_text = part == (tall - 1) // 2
                style = palette.CHOSEN if cursor and y == cursor[0] else palette.MUTED
                cells = (segment for x in shown for segment in cell(y, x, with_text))
                lines.append([Segment(right(rows[y] if with_text else "", margin) + " ", style), *cells])
    return lines


def _figure(value: float, top: float, size: int, colours: str | None, is_cursor: bool) -> str:
    """Only the values that stand out, or the grid would be a wall of digits."""
    if not math.isfinite(value):
        return "!"
    level = abs(_level(value, top))
    if size < _NARROWEST_WITH_FIGURE + (2 if is_cursor else 0):
        return (
            ""
            if palette.ramp(colours)
            else ("+" if value > 0 else "-") * min((level + 1) // 2, size - (2 if is_cursor else 0))
        )
    room = size - 1 - is_cursor
    forms = (
        f"{value:.{digits}f}".replace("0.", ".", abs(value) < 1) for digits in (3, 2, 1, 0) if digits < 3 or top < 0.1
    )
    return next((form for form in forms if len(form) <= room and float(form)), "") if abs(value) >= top / 10 else ""
