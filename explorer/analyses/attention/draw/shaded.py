"""The text itself, shaded by one token's attention."""

from collections.abc import Callable

from rich.segment import Segment
from rich.style import Style

from explorer.analyses.attention.draw.links import Links
from explorer.analyses.attention.draw.naming import long_name
from explorer.analyses.attention.results import MASKED, index_of
from explorer.drawing import heatmap, palette, text
from explorer.drawing.lines import FRAME_HEIGHT, FRAME_WIDTH, Line, aired, frame, heading
from explorer.drawing.strip import flow_of
from explorer.records.positions import Side


def shading(
    links: Links, side: Side, without_sink: bool, colours: str | None, chosen: int | None
) -> Callable[[int], Style]:
    """The style of the token at each position. The `chosen` token or word is underlined."""
    top, starts, count = links.top(without_sink), links.others.positions, len(side.labels)

    def style_of(position: int) -> Style:
        if position >= count:
            return palette.WARNING if position == count else palette.MUTED  # what is cut follows in the strip
        index = index_of(position, starts)
        style = heatmap.shade(MASKED if links.masked[index] else float(links.weights[index]) / top, colours)
        return style + palette.UNDERLINED if index == chosen else style

    return style_of


def text_panel(
    links: Links,
    side: Side,
    width: int,
    height: int,
    colours: str | None,
    marked: range,
    without_sink: bool = False,
    chosen: int | None = None,
    shrink: bool = False,
) -> list[Line]:
    """The page that has the `marked` tokens."""
    flow, room = flow_of(side, width - FRAME_WIDTH, tuple(links.others.prefixes or ())), height - FRAME_HEIGHT
    lines = flow.page(marked, room, shading(links, side, without_sink, colours, chosen))
    lines = lines if shrink else aired(lines, room)
    top = links.top(without_sink)
    remarks = text.dotted("grey: masked" if links.masked.any() else "", "₁ bucket" if links.others.prefixes else "")
    legend = [*heatmap.legend(colours, width, top / 4, top), Segment(remarks and f" · {remarks}", palette.MUTED)]
    title = heading(links.title, long_name(links.record))
    return frame(lines, width, None if shrink else height, title, legend if palette.ramp(colours) else None)
