"""Writes each update in the user's theme, and in fewer bytes than Textual does, for the sake of slow connections.

Textual redraws a changed line from its widget's left edge, and sets and resets every colour for every segment.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate, chain

from rich.color import ColorSystem
from rich.console import COLOR_SYSTEMS, Console, RenderableType
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from explorer.compat.textual_internals import ChopsUpdate, CompositorUpdate, LayoutUpdate
from explorer.drawing.lines import widths
from explorer.drawing.themes import recoloured
from explorer.records.preferences import Theme

StyleCodes = tuple[str, str, str]
"""The codes for attributes, colour and background."""
Stretches = Iterator[tuple[int, int, Iterable[Segment]]]
"""Segments that follow each other, with the line and column of the first."""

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
    def __init__(self, stretches: Stretches, theme: Theme, system: ColorSystem) -> None:
        self._stretches, self._theme, self._system = stretches, theme, system

    def __rich__(self) -> str:
        return ""

    def render_segments(self, console: Console) -> str:
        parts, codes = [], _FRESH
        for y, x, segments in self._stretches:
            parts.append(f"\x1b[{y + 1};{x + 1}H")
            for text, style, _ in segments:
                wanted = _codes(style, self._theme, self._system)
                if not wanted[0] and text.isspace():
                    wanted = ("", codes[1], wanted[2])  # a space has no colour of its own
                parts += [_change(codes, wanted), text]
                codes = wanted
        return "".join(parts) + "\x1b[0m"


def _changed(update: ChopsUpdate) -> Stretches:
    """Only a run is cut short, so that no wide character is ever halved."""
    for y, start, end in update.spans:
        for x, strip in update.chops[y].items():
            if strip and x < end and x + strip.cell_length > start:
                edges = list(accumulate(widths(strip), initial=x))
                first = max(bisect_right(edges, start) - 1, 0)
                segments = list(strip)[first : bisect_left(edges, end)]
                if segments and is_run(last := segments[-1]):
                    segments[-1] = last._replace(text=last.text[: end - edges[first + len(segments) - 1]])
                yield y, edges[first], segments


def _whole(update: LayoutUpdate) -> Stretches:
    for y, strips in enumerate(update.strips, update.region.y):
        yield y, update.region.x, chain.from_iterable(strips)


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
