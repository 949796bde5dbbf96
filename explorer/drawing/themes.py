"""Everything is drawn in the dark palette. This turns that into what a theme and a terminal call for."""

import colorsys
import os
from functools import cache, lru_cache

from rich.color import Color, ColorSystem
from rich.color_triplet import ColorTriplet
from rich.style import Style

from explorer.drawing import palette
from explorer.records.preferences import Theme

# By number among the 256. What is lighter in one theme is darker in the other, so every scale keeps its order.
_PAGE = {233: 231, 253: 235, 239: 249, 245: 242, 215: 130, 205: 161, 229: 88}
_CURVES = {222: 136, 141: 91, 114: 28, 209: 160, 75: 26}
_SCALES = {235: 255, 236: 254, 237: 152, 23: 116, 30: 74, 37: 31, 44: 24, 86: 19, 122: 17, 123: 17, 158: 17, 230: 232}
_NEGATIVE = {94: 223, 130: 215, 166: 130, 208: 124, 216: 52}
_LIGHT_STOPS = ["eef1f3", "c2e6e8", "87d7d7", "5fafd7", "0087af", "005f87", "00005f", "080808"]

# The nearest of 16 colours is often a grey, or the background. Each is for the dark theme and for the light.
_AMONG_16 = {
    233: (0, 15),
    253: (7, 0),
    239: (8, 8),
    245: (8, 8),
    **dict.fromkeys((44, 75), (14, 4)),
    30: (6, 4),
    **dict.fromkeys((215, 222, 229), (11, 1)),
    **dict.fromkeys((208, 209), (9, 1)),
    **dict.fromkeys((205, 141), (13, 5)),
    114: (10, 2),
}


def colour_system(claimed: str | None) -> str | None:
    """GNU screen passes on the outer terminal's claim to true colour, and before version 5 garbles it."""
    return "256" if claimed == "truecolor" and "STY" in os.environ else claimed


@lru_cache(maxsize=4096)
def recoloured(style: Style, theme: Theme, system: ColorSystem) -> Style:
    # A new style, also because Rich keeps a style's codes for the first colour system that it was written in.
    colour, background = (colour and _colour(colour, theme, system) for colour in (style.color, style.bgcolor))
    return Style(
        color=colour,
        bgcolor=background,
        **{name: getattr(style, name) for name in ("bold", "dim", "italic", "underline", "reverse", "strike")},
    )


def _colour(colour: Color, theme: Theme, system: ColorSystem) -> Color:
    if colour.is_system_defined:
        return colour
    triplet = colour.get_truecolor()
    if system == ColorSystem.STANDARD and triplet in _of_16():
        return Color.from_ansi(_of_16()[triplet][theme == "light"])
    if theme == "light":
        colour = _light().get(triplet) or _mirrored(triplet)
    if system == ColorSystem.EIGHT_BIT and colour.get_truecolor() == palette.FOREGROUND.get_truecolor():
        return palette.FOREGROUND  # given as RGB, Rich would take the next darker grey, which is hard to read on a cell
    return colour.downgrade(system)


@cache
def _of_16() -> dict[ColorTriplet, tuple[int, int]]:
    return {Color.from_ansi(number).get_truecolor(): pair for number, pair in _AMONG_16.items()}


@cache
def _light() -> dict[ColorTriplet, Color]:
    steps = zip(palette.smooth(palette.STOPS), map(Color.from_triplet, palette.smooth(_LIGHT_STOPS)), strict=True)
    numbered = (_PAGE | _CURVES | _SCALES | _NEGATIVE).items()
    return dict(steps) | {Color.from_ansi(dark).get_truecolor(): Color.from_ansi(light) for dark, light in numbered}


def _mirrored(colour: ColorTriplet) -> Color:
    """For what we don't choose ourselves, such as the dimmed screen behind a dialog."""
    hue, lightness, saturation = colorsys.rgb_to_hls(*colour.normalized)
    mirrored = colorsys.hls_to_rgb(hue, min(1.07 - lightness, 1), saturation / 3)
    return Color.from_rgb(*(255 * part for part in mirrored))
