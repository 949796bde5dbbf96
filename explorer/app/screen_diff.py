"""Writes each update in the user's theme, and in fewer bytes than Textual does, for the sake of slow connections.

Textual redraws a changed line from its widget's left edge, and sets and resets every colour for every segment.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

from rich.color import ColorSystem
from rich.console import COLOR_SYSTEMS, Console, RenderableType
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from explorer.compat.textual_internals import ChopsUpdate, CompositorUpdate, LayoutUpdate
from explorer.drawing.themes import recoloured
from explorer.records.preferences import Theme

StyleCodes = tuple[str, str, str]
"""The codes for attributes, colour and background."""
Placed = Iterator[tuple[int, int, Segment]]
"""Each with its line and column."""

_FRESH: StyleCodes = ("", "39", "49")
_SHORTEST_RUN = 8


def screen_diff(update: RenderableType | None, theme: Theme, colours: str | None) -> RenderableType | None:
    system = COLOR_SYSTEMS.get(colours or "", ColorSystem.STANDARD)
    if isinstance(update, ChopsUpdate):
        return _Diff(_changed(update), theme, system)
    return _Diff(_whole(update), theme, system) if isinstance(update, LayoutUpdate) else update


def is_run(segment: Segment) -> bool:
    """Whether it is padding, a rule or a bar: one narrow character, over and over."""
    text = segment.text
    return len(text) > _SHORTEST_RUN and text[0] in " ─▇" and not text.strip(text[0])


class _Diff(CompositorUpdate):
    def __init__(self, segments: Placed, theme: Theme, system: ColorSystem) -> None:
        self._segments, self._theme, self._system = segments, theme, system

    def __rich__(self) -> str:
        return ""

    def render_segments(self, console: Console) -> str:
        parts, codes, reached = [], _FRESH, (-1, -1)
        for y, x, segment in self._segments:
            if (y, x) != reached:
                parts.append(f"\x1b[{y + 1};{x + 1}H")
            wanted = _codes(segment.style, self._theme, self._system)
            if not wanted[0] and segment.text.isspace():
                wanted = ("", codes[1], wanted[2])  # a space has no colour of its own
            parts += [_change(codes, wanted), segment.text]
            codes, reached = wanted, (y, x + segment.cell_length)
        return "".join(parts) + "\x1b[0m"


def _changed(update: ChopsUpdate) -> Placed:
    """Only a run is cut short, so that no wide character is ever halved."""
    for y, start, end in update.spans:
        for x, strip in update.chops[y].items():
            for segment in strip if strip is not None and x < end and x + strip.cell_length > start else ():
                if x < end and x + segment.cell_length > start:
                    yield y, x, segment._replace(text=segment.text[: end - x]) if is_run(segment) else segment
                x += segment.cell_length


def _whole(update: LayoutUpdate) -> Placed:
    for y, strips in enumerate(update.strips, update.region.y):
        x = update.region.x
        for segment in chain.from_iterable(strips):
            yield y, x, segment
            x += segment.cell_length


@lru_cache(maxsize=4096)
def _codes(style: Style | None, theme: Theme, system: ColorSystem) -> StyleCodes:
    style = recoloured(style or Style(), theme, system)
    colour = Strip.render_ansi(Style(color=style.color), system)
    background = Strip.render_ansi(Style(bgcolor=style.bgcolor), system)
    return Strip.render_ansi(style.without_color, system), colour or _FRESH[1], background or _FRESH[2]


@lru_cache(maxsize=16384)
def _change(old: StyleCodes, new: StyleCodes) -> str:
    reset = bool(old[0]) and old[0] != new[0]
    codes = (["0"] if reset else []) + [
        code for code, was in zip(new, _FRESH if reset else old, strict=True) if code != was
    ]
    return f"\x1b[{';'.join(codes)}m" if codes else ""
