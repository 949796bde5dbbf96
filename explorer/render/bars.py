"""A horizontal bar chart: plotext draws the bars and the axis, beside rows of exact figures."""

import math
from collections.abc import Sequence

from rich.segment import Segment

from explorer.render import palette
from explorer.render.lines import Line, width_of

AXIS_HEIGHT = 2
_ROOMY_HEIGHT = 26
# Where the axis can end, and into how many steps that divides evenly.
_SCALES = {0.01: 5, 0.02: 4, 0.05: 5, 0.1: 5, 0.2: 4, 0.3: 3, 0.4: 4, 0.5: 5, 0.6: 3, 0.8: 4, 1.0: 5}
_NARROWEST = 6


def capacity(height: int) -> int:
    """How many bars a chart of this height has. A tall one leaves a line between them."""
    rows = max(height - AXIS_HEIGHT, 1)
    return (rows + 1) // 2 if height >= _ROOMY_HEIGHT else rows


def bar_chart(
    rows: Sequence[Line], values: Sequence[float], largest: float, width: int, height: int | None, selected: int | None
) -> list[Line]:
    """A bar after each row, for values from 0 to 1. The axis reaches at least to `largest`."""
    indent = max(map(width_of, rows), default=0)
    if not rows or width - indent < _NARROWEST:
        return list(rows)
    *bars, axis, ticks = _plot(values, next((end for end in _SCALES if end >= largest), 1.0), width - indent)
    spaced = height is not None and 2 * len(rows) - 1 + AXIS_HEIGHT <= height
    lines: list[Line] = []
    for index, (row, bar) in enumerate(zip(rows, bars, strict=True)):
        lines += [[]] * (spaced and index > 0)
        lines.append([*row, Segment(bar.rstrip(), palette.ACCENT if selected in (index, None) else palette.BAR)])
    margin = Segment(" " * indent)
    return [*lines, [margin, Segment(axis, palette.BORDER)], [margin, Segment(ticks, palette.MUTED)]]


def _plot(values: Sequence[float], end: float, width: int) -> list[str]:
    import plotext

    plotext.terminal.limit(False, False)
    figure = plotext.figure
    figure.clear()
    figure.plot_size(width, len(values) + AXIS_HEIGHT)
    # plotext fills every cell that a bar touches. Half a cell less rounds to the nearest, and tiny bars to nothing.
    lengths = {row: value - end / width / 2 for row, value in enumerate(values) if math.isfinite(value)}
    lengths = {row: length for row, length in lengths.items() if length > 0}
    for row, length in lengths.items():
        figure.draw(figure.segment([0, length], [row, row], marker="▇"))
    figure.axes(False)
    figure.axes(True, axis="x", side="lower")
    figure.ruler("both").alignment(lim="edge")
    # The automatic limits clip the longest bar.
    figure.ruler("y").lim(-0.5, len(values) - 0.5).direction(-1).ticks([])
    steps = _SCALES[end] if width >= 36 else 2 if width >= 16 else 1
    ticks = [end * step / steps for step in range(steps + 1)]
    figure.ruler("x").lim(0, end).ticks(ticks, [f"{tick:.3g}" for tick in ticks])
    return list(figure.build().string(colorless=True).splitlines())
