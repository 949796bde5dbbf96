"""Where one token looks, as ranked bars."""

from functools import lru_cache

from rich.cells import cell_len
from rich.segment import Segment

from explorer.records.attention import Attention
from explorer.render import palette, text
from explorer.render.bars import bar_chart, capacity
from explorer.render.lines import FRAME_HEIGHT, FRAME_WIDTH, Line, clip, frame, heading, note_lines, page_start, right

_PRINTED_BARS = 12


def ranked_keys(record: Attention) -> list[int]:
    """The positions that the record's first query can see, strongest first."""
    order = (-record.weights[0]).argsort(kind="stable")
    return list(order[~record.masked[0][order]].tolist())


@lru_cache(maxsize=1)
def row_panel(record: Attention, width: int, height: int | None = None, selected: int | None = None) -> list[Line]:
    """`selected` is an index into `ranked_keys`."""
    inner = width - FRAME_WIDTH
    notes = note_lines(record.notes, inner) if height else []
    room = height - FRAME_HEIGHT - len(notes) if height else None
    size = _PRINTED_BARS if room is None else capacity(room)
    keys, weights = ranked_keys(record), record.weights[0]
    start = page_start(selected or 0, size, len(keys))
    shown = keys[start : start + size]

    labels = [text.token(record.labels[key]) for key in shown]
    label_width = min(max(map(cell_len, labels), default=0), max(inner // 4, 6))
    label_width = max(label_width, min(inner // 4, 12))  # steady from one token to the next
    digits = len(str(len(record.labels) - 1))
    rows = [
        [
            Segment(
                f"{right(label, label_width)} {key:>{digits}} {text.fraction(weights[key]):>6} ",
                palette.CHOSEN if start + index == selected else palette.PLAIN,
            )
        ]
        for index, (key, label) in enumerate(zip(shown, labels, strict=True))
    ]
    values = [float(weights[key]) for key in shown]
    chart = bar_chart(rows, values, float(weights.max()), inner, room, None if selected is None else selected - start)

    query = clip(text.token(record.labels[record.positions[0]]), 16)
    rest = len(keys) - len(shown)
    summary = f"{rest:,} more share {text.fraction(max(float(weights.sum()) - sum(values), 0))}" if rest else ""
    title = heading(f"where {query} looks", f"head {record.layer}.{record.head}")
    return frame([*notes, *chart], width, height, title, [Segment(summary, palette.MUTED)] if summary else None)
