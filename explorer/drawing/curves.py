"""Line charts. plotext draws each curve, and we add the scale, the colours and the cursor."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style

from explorer.drawing import palette
from explorer.drawing.lines import Line, fit, right
from explorer.drawing.plotting import empty_figure

_LABEL_WIDTH = 6
_BLANK = " \u2800"


class Curve(NamedTuple):
    values: tuple[float | None, ...]
    style: Style


class Scale(NamedTuple):
    bottom: float
    top: float
    logarithmic: bool = False
    spell: Callable[[float], str] = "{:.3g}".format

    def height(self, value: float) -> float:
        """From 0 to 1. What lies outside sticks to the edge."""
        value = min(max(value, min(self.bottom, self.top)), max(self.bottom, self.top))
        low, high, at = map(math.log if self.logarithmic else float, (self.bottom, self.top, value))
        return (at - low) / (high - low) if high != low else 0.5


PROBABILITY_IN_POWERS = Scale(1e-9, 1, logarithmic=True)


def scale_over(curves: Sequence[Curve]) -> Scale:
    """From zero, or from below it if a value is."""
    values = [value for curve in curves for value in curve.values if value is not None and math.isfinite(value)]
    return Scale(min([0, *values]), max([0, *values]) or 1)


def line_chart(
    title: Line,
    curves: Sequence[Curve],
    scale: Scale,
    width: int,
    height: int,
    ends: tuple[str, str],
    marked: int | None = None,
) -> list[Line]:
    """With `ends` under the first and the last point. Where points share a column, the highest shows."""
    columns, rows, count = max(width - _LABEL_WIDTH - 1, 2), max(height - 2, 1), len(curves[0].values)
    canvas = _canvas(tuple(curves), scale, columns, rows)
    x = (
        None
        if marked is None or not 0 <= marked < count
        else round(marked / max(count - 1, 1) * (2 * columns - 1)) // 2
    )
    lines = [title]
    for y, cells in enumerate(canvas):
        label = scale.spell(scale.top) if y == 0 else scale.spell(scale.bottom) if y == rows - 1 else ""
        if x is not None and cells[x][0] == " ":
            cells = [*cells[:x], ("┊", palette.BORDER), *cells[x + 1 :]]
        runs = (
            Segment("".join(glyph for glyph, _ in run), style) for style, run in groupby(cells, lambda cell: cell[1])
        )
        axis = Segment("┤" if label else "│", palette.BORDER)
        lines.append([Segment(right(label, _LABEL_WIDTH), palette.MUTED), axis, *runs])
    under = ends[0] + right(ends[1], columns - len(ends[0]))
    lines.append([Segment(" " * (_LABEL_WIDTH + 1) + under, palette.MUTED)])
    return [fit(line, width) for line in lines]


@lru_cache(maxsize=8)
def _canvas(curves: tuple[Curve, ...], scale: Scale, columns: int, rows: int) -> list[list[tuple[str, Style]]]:
    canvas = [[(" ", palette.PLAIN)] * columns for _ in range(rows)]
    for curve in reversed(curves):  # the first is on top
        for cells, drawn in zip(canvas, _plot(curve.values, scale, columns, rows), strict=False):
            for x, glyph in enumerate(drawn):
                if glyph not in _BLANK:
                    # A braille character's bits are its dots, so curves that share a cell both show.
                    cells[x] = glyph if cells[x][0] == " " else chr(ord(glyph) | ord(cells[x][0])), curve.style
    return canvas


def _plot(values: Sequence[float | None], scale: Scale, columns: int, rows: int) -> list[str]:
    dots_across, dots_up = 2 * columns - 1, 4 * rows - 1  # a braille cell has 2 × 4
    highest: dict[int, float] = {}
    for index, value in enumerate(values):
        if value is not None and not math.isnan(value):
            x = round(index / max(len(values) - 1, 1) * dots_across)
            highest[x] = max(highest.get(x, 0), scale.height(value) * dots_up)
    if not highest:
        return []
    figure = empty_figure(columns, rows)
    figure.draw(figure.signal(list(highest), list(highest.values()), marker="braille").lines())
    figure.ruler("x").lim(-0.5, dots_across + 0.5).ticks([])
    figure.ruler("y").lim(-0.5, dots_up + 0.5).ticks([])
    return list(figure.build().string(colorless=True).splitlines())
