"""Every colour. All but the ramp's in-between steps are in the 256-colour palette, which tmux and SSH often give."""

from functools import cache
from itertools import pairwise

from rich.color import Color, ColorSystem, blend_rgb, parse_rgb_hex
from rich.color_triplet import ColorTriplet
from rich.style import Style

# By number, a colour takes half the bytes to send that it takes as red, green and blue.
BACKGROUND = Color.from_ansi(233)
FOREGROUND = Color.from_ansi(253)
ACCENT_COLOUR = Color.from_ansi(44)
BORDER_COLOUR = Color.from_ansi(239)
MUTED_COLOUR = Color.from_ansi(245)
WARNING_COLOUR = Color.from_ansi(215)
# A cursor on top of the ramp needs a colour that the ramp doesn't have.
MARK_COLOUR = Color.from_ansi(205)

PAGE = Style(color=FOREGROUND, bgcolor=BACKGROUND)
PLAIN = Style()
STRONG = Style(bold=True)
UNDERLINED = Style(underline=True)
MUTED = Style(color=MUTED_COLOUR)
BORDER = Style(color=BORDER_COLOUR)
ACCENT = Style(color=ACCENT_COLOUR)
CHOSEN = ACCENT + STRONG
BAR = Style(color=Color.from_ansi(30))
NEGATIVE = Style(color=Color.from_ansi(208))
WARNING = Style(color=WARNING_COLOUR)
CHANGED = Style(color=Color.from_ansi(229), underline=True)
LEFT_OUT = MUTED + Style(strike=True)
CURSOR = Style(color=ACCENT_COLOUR, reverse=True, bold=True)
MARK = Style(color=MARK_COLOUR, bold=True)

_SERIES = [Style(color=Color.from_ansi(number)) for number in (44, 222, 141, 114, 209, 75)]

SIGNED = [Color.from_ansi(number) for number in (216, 208, 166, 130, 94, 236, 23, 30, 37, 44, 123)]
"""From the most negative to the most positive."""

STOPS = ["202426", "0a4143", "005f5f", "008787", "00afaf", "00d7d7", "87ffd7", "ffffd7"]
_STEPS_BETWEEN_STOPS = 4
# The 256-colour palette has no dark teal, so greys stand in. Left to the terminal, near-zero would come out bright.
_STEPS_OF_256 = ["262626", "303030", "3a3a3a", "005f5f", "008787", "00afaf", "00d7d7", "5fffd7", "afffd7", "ffffd7"]

_LIGHT = 120

RAMP_STEPS = (len(STOPS) - 1) * _STEPS_BETWEEN_STOPS + 1


def series(index: int) -> Style:
    """For curves that share a chart."""
    return _SERIES[index % len(_SERIES)]


@cache
def ramp(colour_system: str | None) -> list[Color] | None:
    """From zero to one, ever lighter. None where the terminal has too few colours for one."""
    if colour_system == "truecolor":
        return [_briefest(colour) for colour in smooth(STOPS)]
    if colour_system == "256":
        return [Color.from_triplet(_nearest_of_256(colour)) for colour in smooth(STOPS)]
    return None


def smooth(stops: list[str]) -> list[ColorTriplet]:
    return [
        blend_rgb(parse_rgb_hex(low), parse_rgb_hex(high), step / _STEPS_BETWEEN_STOPS)
        for low, high in pairwise(stops)
        for step in range(_STEPS_BETWEEN_STOPS)
    ] + [parse_rgb_hex(stops[-1])]


def _briefest(colour: ColorTriplet) -> Color:
    by_number = Color.from_triplet(colour).downgrade(ColorSystem.EIGHT_BIT)
    return by_number if by_number.get_truecolor() == colour else Color.from_triplet(colour)


def brightness(colour: ColorTriplet) -> float:
    return 0.2126 * colour.red + 0.7152 * colour.green + 0.0722 * colour.blue


def text_on(ground: Color) -> Style:
    return Style(color=BACKGROUND if brightness(ground.get_truecolor()) > _LIGHT else FOREGROUND, bgcolor=ground)


def _nearest_of_256(colour: ColorTriplet) -> ColorTriplet:
    return min(map(parse_rgb_hex, _STEPS_OF_256), key=lambda step: abs(brightness(step) - brightness(colour)))


def as_hex(colour: Color) -> str:
    return colour.get_truecolor().hex
