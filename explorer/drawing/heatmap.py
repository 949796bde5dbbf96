"""A grid of values from 0 to 1, two to a terminal cell."""

import math
from functools import cache, lru_cache
from itertools import groupby

from rich.color import Color
from rich.segment import Segment
from rich.style import Style

from explorer.drawing import palette
from explorer.drawing.lines import Line, width_of
from explorer.records.base import Array

_MASKED, _INVALID = -1, -2
_SHADES = "·░▒▓█"
_STEPS_PER_SHADE = 4


def paint(cells: Array, rows: list[int], cell_width: int, colours: str | None, top: float = 1) -> list[Line]:
    """`rows` names the row of `cells` for each half line. Negative cells are masked, and stay blank.

    `colours` is the terminal's colour system, as Rich names it. The ramp ends at `top`.
    """
    import numpy as np

    # The square root keeps small weights visible; the legend shows the scale.
    steps = np.rint(np.sqrt(np.nan_to_num(cells / top).clip(0, 1)) * (palette.RAMP_STEPS - 1))
    levels = np.where(np.isnan(cells), _INVALID, np.where(cells < 0, _MASKED, steps)).astype(int).tolist()
    levels.append([_MASKED] * cells.shape[1])
    halves = [*rows, -1] if len(rows) % 2 else rows

    @cache
    def line(upper: int, lower: int) -> Line:
        pairs = groupby(zip(levels[upper], levels[lower], strict=True))
        return [_run(pair, len(list(run)) * cell_width, colours) for pair, run in pairs]

    return [line(upper, lower) for upper, lower in zip(halves[::2], halves[1::2], strict=True)]


def marked(line: Line, x: int, half: int | None, under: float, colours: str | None) -> Line:
    """With a cursor on one cell, or on its upper (0) or lower (1) half. `under` is the value that still shows there."""
    ramp = palette.ramp(colours)
    ground = Style(bgcolor=ramp[_level(under)]) if ramp and under >= 0 else palette.PLAIN
    cursor = Segment("◆" if half is None or ramp is None else "▀▄"[half], ground + Style(color=palette.MARK_COLOUR))
    before, _, after = Segment.divide(line, [x, x + 1, width_of(line) + 1])
    return [*before, cursor, *after]


def shade(value: float, colours: str | None) -> Style:
    """For text on the ramp. It has few steps, so that most of a text stays as it is when the cursor moves."""
    if not value >= 0:
        return palette.MUTED if value < 0 else palette.WARNING
    return _shade(round(_level(value) / _STEPS_PER_SHADE) * _STEPS_PER_SHADE, colours)


@cache
def _shade(level: int, colours: str | None) -> Style:
    if (ramp := palette.ramp(colours)) is None or not level:
        share = level / (palette.RAMP_STEPS - 1)
        return Style(underline=share > 0.2, bold=share > 0.4, reverse=share > 0.6)
    return palette.text_on(ramp[level])


def _level(value: float) -> int:
    return round(math.sqrt(min(value, 1)) * (palette.RAMP_STEPS - 1))


def legend(colours: str | None, width: int, middle: float = 0.25, end: float = 1, start: float = 0) -> Line:
    """The ramp, with the values at its ends and its middle."""
    half = 8 if width >= 60 else 4
    levels = [round(index * (palette.RAMP_STEPS - 1) / (2 * half - 1)) for index in range(2 * half)]
    swatches = [Segment(*_glyph(level, level, colours)) for level in levels]
    first, second, third = (
        Segment(label, palette.MUTED) for label in (f"{start:.3g} ", f" {middle:.3g} ", f" {end:.3g}")
    )
    return [first, *swatches[:half], second, *swatches[half:], third]


@lru_cache(maxsize=8192)
def _run(levels: tuple[int, int], length: int, colours: str | None) -> Segment:
    glyph, style = _glyph(*levels, colours)
    return Segment(glyph * length, style)


@cache
def _glyph(upper: int, lower: int, colours: str | None) -> tuple[str, Style]:
    if upper == lower == _MASKED:
        return " ", palette.PLAIN
    ramp = palette.ramp(colours)
    if ramp is None:
        level = max(upper, lower)
        shade = "!" if _INVALID in (upper, lower) else _SHADES[round(level / (palette.RAMP_STEPS - 1) * 4)]
        return shade, palette.PLAIN
    if upper == _MASKED:
        return "▄", Style(color=_colour(ramp, lower))
    if lower == _MASKED:
        return "▀", Style(color=_colour(ramp, upper))
    if upper == lower:
        return " ", Style(bgcolor=_colour(ramp, upper))
    return "▀", Style(color=_colour(ramp, upper), bgcolor=_colour(ramp, lower))


def _colour(ramp: list[Color], level: int) -> Color:
    return palette.WARNING_COLOUR if level == _INVALID else ramp[level]
