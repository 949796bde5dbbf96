"""Where one token looks, or what looks at it, as ranked bars."""

from functools import lru_cache

from rich.cells import cell_len
from rich.segment import Segment

from explorer.analyses.attention.draw.links import Links, sink_remark
from explorer.analyses.attention.draw.naming import short_name
from explorer.drawing import palette, text
from explorer.drawing.bars import bar_chart, capacity
from explorer.drawing.lines import (
    FRAME_HEIGHT,
    FRAME_WIDTH,
    Line,
    frame,
    heading,
    note_lines,
    page_start,
    right,
    width_of,
)

_PRINTED_BARS = 12


@lru_cache(maxsize=1)
def bars_panel(
    links: Links, width: int, height: int | None = None, chosen: int | None = None, without_sink: bool = False
) -> list[Line]:
    """`chosen` is an index among the tokens at the other end."""
    inner, ranked, weights = width - FRAME_WIDTH, links.ranked, links.weights
    notes = note_lines(links.record.notes, inner, height) if height else []
    room = height - FRAME_HEIGHT - len(notes) if height else None
    size = _PRINTED_BARS if room is None else capacity(room)
    is_masked = chosen is not None and bool(links.masked[chosen])
    rank = None if chosen is None or is_masked else ranked.index(chosen)
    start = page_start(rank or 0, size, len(ranked))
    shown = ranked[start : start + size]

    labels = [links.others.label(index) for index in shown]
    label_width = min(max(map(cell_len, labels), default=0), max(inner // 4, 6))
    label_width = max(label_width, min(inner // 4, 12))  # steady from one token to the next
    positions = links.others.positions
    digits = len(str(positions[-1]))
    rows = [
        [
            Segment(
                f"{right(label, label_width)} {positions[index]:>{digits}} {text.fraction(weights[index]):>6} ",
                palette.CHOSEN if index == chosen else palette.PLAIN,
            )
        ]
        for index, label in zip(shown, labels, strict=True)
    ]
    values = [float(weights[index]) for index in shown]
    largest = min(float(weights.max()), links.top(without_sink))
    chart = bar_chart(
        rows, values, largest, inner, room, None if chosen is None else -1 if rank is None else rank - start
    )

    rest = len(ranked) - len(shown)
    share = text.fraction(float(weights[ranked[:start] + ranked[start + size :]].sum()))
    summary = [f"{rest:,} more {'add up to' if links.incoming else 'share'} {share}" if rest else ""]
    if chosen is not None and is_masked:
        summary = [links.reading(chosen)]
    summary += [] if links.incoming else [sink_remark(weights)]
    footer = text.dotted(*summary)
    style = palette.CHOSEN if is_masked else palette.MUTED
    title = heading(links.title, short_name(links.record))
    title = title if width_of(title) <= width - 6 else heading(links.title)
    return frame([*notes, *chart], width, height, title, [Segment(footer, style)] if footer else None)
