"""Every colour. All but the ramp's in-between steps are in the 256-colour palette, which tmux and SSH often give."""

from itertools import pairwise

from rich.color import Color, blend_rgb, parse_rgb_hex
from rich.style import Style

BACKGROUND = "#121212"
FOREGROUND = "#dadada"
ACCENT_COLOUR = "#00d7d7"
BORDER_COLOUR = "#4e4e4e"
MUTED_COLOUR = "#8a8a8a"
WARNING_COLOUR = "#ffaf5f"

PLAIN = Style()
STRONG = Style(bold=True)
MUTED = Style(color=MUTED_COLOUR)
BORDER = Style(color=BORDER_COLOUR)
ACCENT = Style(color=ACCENT_COLOUR)
BAR = Style(color="#008787")
WARNING = Style(color=WARNING_COLOUR)
CURSOR = Style(color=ACCENT_COLOUR, reverse=True, bold=True)
CHIP = Style(color=FOREGROUND, bgcolor="#303030")
SPECIAL_CHIP = Style(color=MUTED_COLOUR, bgcolor="#303030", italic=True)
UNKNOWN_CHIP = Style(color=WARNING_COLOUR, bgcolor="#303030")

_STOPS = ["262626", "005f5f", "005f87", "008787", "0087af", "00afaf", "00d7d7", "5fffd7", "afffd7", "ffffd7"]
_STEPS_BETWEEN_STOPS = 3

RAMP = [
    *(
        Color.from_triplet(blend_rgb(parse_rgb_hex(low), parse_rgb_hex(high), step / _STEPS_BETWEEN_STOPS))
        for low, high in pairwise(_STOPS)
        for step in range(_STEPS_BETWEEN_STOPS)
    ),
    Color.parse(f"#{_STOPS[-1]}"),
]
"""From zero to one, ever lighter."""
