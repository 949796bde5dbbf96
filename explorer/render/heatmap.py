"""A grid of values from 0 to 1, two to a terminal cell."""

from functools import cache
from itertools import groupby

from rich.color import Color
from rich.segment import Segment
from rich.style import Style

from explorer.records.base import Array
from explorer.render import palette
from explorer.render.lines import Line

_MASKED, _INVALID = -1, -2
_SHADES = "·░▒▓█"


def paint(cells: Array, rows: list[int], cell_width: int, colours: str | None) -> list[Line]:
    """`rows` names the row of `cells` for each half line. Negative cells are masked, and stay blank.

    `colours` is the terminal's colour system, as Rich names it.
    """
    import numpy as np

    # The square root keeps small weights visible; the legend shows the scale.
    steps = np.rint(np.sqrt(np.nan_to_num(cells).clip(0, 1)) * (palette.RAMP_STEPS - 1))
    levels = np.where(np.isnan(cells), _INVALID, np.where(cells < 0, _MASKED, steps)).astype(int).tolist()
    levels.append([_MASKED] * cells.shape[1])
    halves = [*rows, -1] if len(rows) % 2 else rows

    @cache
    def line(upper: int, lower: int) -> Line:
        runs = groupby(zip(levels[upper], levels[lower], strict=True))
        glyphs = ((_glyph(*pair, colours), len(list(run))) for pair, run in runs)
        return [Segment(glyph * length * cell_width, style) for (glyph, style), length in glyphs]

    return [line(upper, lower) for upper, lower in zip(halves[::2], halves[1::2], strict=True)]


def legend(colours: str | None, width: int, middle: float = 0.25, end: float = 1, start: float = 0) -> Line:
    """The ramp, with the values at its ends and its middle."""
    half = 8 if width >= 60 else 4
    levels = [round(index * (palette.RAMP_STEPS - 1) / (2 * half - 1)) for index in range(2 * half)]
    swatches = [Segment(*_glyph(level, level, colours)) for level in levels]
    first, second, third = (
        Segment(label, palette.MUTED) for label in (f"{start:.3g} ", f" {middle:.3g} ", f" {end:.3g}")
    )
    return [first, *swatches[:half], second, *swatches[half:], third]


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
