"""Bar charts. plotext draws the bars and the axis, and we add the labels and the colours."""

import math
from collections.abc import Callable, Container, Sequence

from rich.segment import Segment
from rich.style import Style

from explorer.drawing import palette, text
from explorer.drawing.lines import Line, right, width_of
from explorer.drawing.plotting import empty_figure

AXIS_HEIGHT = 2
_ROOMY_HEIGHT = 26
# Where the axis can end, and into how many steps that divides evenly.
_SCALES = {0.01: 5, 0.02: 4, 0.05: 5, 0.1: 5, 0.2: 4, 0.3: 3, 0.4: 4, 0.5: 5, 0.6: 3, 0.8: 4, 1.0: 5}
_NARROWEST = 6
SCALE_WIDTH = 8
_WIDEST_COLUMN = 5


def capacity(height: int) -> int:
    """How many bars a chart of this height has. A tall one leaves a line between them."""
    rows = max(height - AXIS_HEIGHT, 1)
    return (rows + 1) // 2 if height >= _ROOMY_HEIGHT else rows


def bar_chart(
    rows: Sequence[Line],
    values: Sequence[float],
    largest: float,
    width: int,
    height: int | None,
    selected: int | None,
    marks: Sequence[float] = (),
    faint: Container[int] = (),
) -> list[Line]:
    """A bar after each row, for values from 0 to 1. The axis reaches at least to `largest`, and ▶ goes beyond.

    `marks` has another value for each row, drawn as a tick.
    """
    indent = max(map(width_of, rows), default=0)
    if not rows or width - indent < _NARROWEST:
        return list(rows)
    end = next((end for end in _SCALES if end >= largest), 1.0)
    *bars, axis, ticks = _plot([min(value, end) for value in values], end, width - indent)
    bars = [bar.rstrip()[:-1] + "▶" if value > end * 1.001 else bar for bar, value in zip(bars, values, strict=True)]
    spaced = height is not None and 2 * len(rows) - 1 + AXIS_HEIGHT <= height
    lines: list[Line] = []
    for index, (row, bar) in enumerate(zip(rows, bars, strict=True)):
        if spaced and index > 0:
            lines.append([])
        style = palette.ACCENT if selected in (index, None) else palette.BORDER if index in faint else palette.BAR
        if marks and marks[index] > 0 and (x := round(min(marks[index] / end, 1) * (width - indent)) - 1) >= 0:
            lines.append([*row, Segment(bar[:x].ljust(x), style), Segment("┃"), Segment(bar[x + 1 :].rstrip(), style)])
        else:
            lines.append([*row, Segment(bar.rstrip(), style)])
    margin = Segment(" " * indent)
    return [*lines, [margin, Segment(axis, palette.BORDER)], [margin, Segment(ticks, palette.MUTED)]]


def signed_chart(
    rows: Sequence[Line],
    values: Sequence[float],
    ends: tuple[float, float],
    width: int,
    spell: Callable[[float], str] = "{:.3g}".format,
    styles: Sequence[Style] = (),
) -> list[Line]:
    """A bar from zero after each row, on an axis between the `ends`, which have zero between or at one of them."""
    indent = max(map(width_of, rows), default=0)
    room, (low, high) = width - indent, ends if ends[0] < ends[1] else (0, 1)
    if not rows or room < _NARROWEST:
        return list(rows)
    figure, cell = empty_figure(room, len(rows)), (high - low) / room
    zero = round(-low / cell)
    for y, value in enumerate(values):
        if math.isfinite(value) and (length := round(abs(value) / cell)):
            span = (zero, zero + length - 1) if value > 0 else (zero - length, zero - 1)
            figure.draw(figure.segment([min(max(x, 0), room - 1) for x in span], [y, y], marker="▇"))
    figure.ruler("x").lim(-0.5, room - 0.5).ticks([])
    figure.ruler("y").lim(-0.5, len(rows) - 0.5).direction(-1).ticks([])
    bars = figure.build().string(colorless=True).splitlines()
    styles = styles or [palette.NEGATIVE if value < 0 else palette.ACCENT for value in values]
    lines = [[*row, Segment(bar.rstrip(), style)] for row, bar, style in zip(rows, bars, styles, strict=False)]
    first, last, at = spell(low), spell(high), min(zero, room - 1)
    if len(first) + len(last) >= room:  # only the end that is further from zero
        first, last = (first, "") if -low > high else ("", last)
    ticks = first + last.rjust(room - len(first))
    if len(first) < at < room - len(last) - 1:
        ticks = ticks[:at] + "0" + ticks[at + 1 :]
    axis, margin = "".join("┬" if x in (0, at, room - 1) else "─" for x in range(room)), Segment(" " * indent)
    return [*lines, [margin, Segment(axis, palette.BORDER)], [margin, Segment(ticks, palette.MUTED)]]


def column_chart(
    values: list[float],
    width: int,
    height: int,
    ends: tuple[str, str],
    marked: int | None = None,
    logarithmic: bool = False,
) -> list[Line]:
    """Upright bars from zero, with `ends` under the first and last. Where several share a column, the tallest shows."""
    room, rows = max(width - SCALE_WIDTH, 1), height - 1
    count = min(len(values), room)
    tallest = [0.0] * count
    for index, value in enumerate(values):
        if math.isfinite(value):
            tallest[index * count // len(values)] = max(tallest[index * count // len(values)], value)
    top, scale = max(tallest), math.log1p if logarithmic else float
    figure = empty_figure(count, rows)
    for x, value in enumerate(tallest):
        # In a histogram a single outlier must show, so there any count gets a cell.
        if cells := max(round(scale(value) / (scale(top) or 1) * rows), logarithmic and value > 0):
            figure.draw(figure.segment([x, x], [0.5, cells - 0.5], marker="█"))
    figure.ruler("x").lim(-0.5, count - 0.5).ticks([])
    figure.ruler("y").lim(0, rows).ticks([])

    size = min(room // count, _WIDEST_COLUMN)
    mark = None if marked is None else marked * count // len(values)
    lines = []
    for y, drawn in enumerate(figure.build().string(colorless=True).splitlines()[:rows]):
        label = (text.count(int(top)) if logarithmic else f"{top:.3g}") if y == 0 else ("0" if y == rows - 1 else "")
        columns = (
            Segment(
                glyph * (size - (size > 2)) + (" " if size > 2 else ""), palette.ACCENT if x == mark else palette.BAR
            )
            for x, glyph in enumerate(drawn)
        )
        lines.append([Segment(f"{right(label, SCALE_WIDTH - 1)} ", palette.MUTED), *Segment.simplify(columns)])
    axis = f"{ends[0]} {ends[1]:>{max(count * size - (size > 2) - len(ends[0]) - 1, 0)}}" if count > 1 else ends[0]
    return [*lines, [Segment(" " * SCALE_WIDTH + axis, palette.MUTED)]]


def _plot(values: Sequence[float], end: float, width: int) -> list[str]:
    figure = empty_figure(width, len(values) + AXIS_HEIGHT)
    # plotext fills every cell that a bar touches. Half a cell less rounds to the nearest, and tiny bars to nothing.
    lengths = {row: value - end / width / 2 for row, value in enumerate(values) if math.isfinite(value)}
    lengths = {row: length for row, length in lengths.items() if length > 0}
    for row, length in lengths.items():
        figure.draw(figure.segment([0, length], [row, row], marker="▇"))
    figure.axes(True, axis="x", side="lower")
    # The automatic limits clip the longest bar.
    figure.ruler("y").lim(-0.5, len(values) - 0.5).direction(-1).ticks([])
    steps = _SCALES[end] if width >= 36 else 2 if width >= 16 else 1
    ticks = [end * step / steps for step in range(steps + 1)]
    figure.ruler("x").lim(0, end).ticks(ticks, [f"{tick:.3g}" for tick in ticks])
    return list(figure.build().string(colorless=True).splitlines())
