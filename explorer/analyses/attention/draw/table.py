"""Every head's scores, as a table that can be sorted."""

from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from rich.segment import Segment

from explorer.analyses.attention.draw.naming import brief
from explorer.analyses.attention.results import Heads, HeadScores, Order, Score, Surveyed, in_order, scores_of
from explorer.drawing import heatmap, palette, text
from explorer.drawing.lines import FRAME_HEIGHT, FRAME_WIDTH, Line, frame, heading, note_lines, page_start, right


class Column(NamedTuple):
    title: str
    short_title: str
    meaning: str
    is_weight: bool = True


COLUMNS: dict[Score, Column] = {
    "entropy": Column("entropy", "entr.", "how widely it looks, in nats", is_weight=False),
    "distance": Column("distance", "dist.", "how far it looks, in tokens", is_weight=False),
    "previous_token": Column("previous", "prev.", "weight on the token before"),
    "same_token": Column("itself", "self", "weight on the token itself"),
    "first_token": Column("first", "first", "weight on the first token"),
    "special_tokens": Column("special", "spec.", "weight on special tokens"),
    "duplicate_token": Column("duplicate", "dupl.", "weight on earlier copies of the token"),
    "induction": Column("induction", "ind.", "weight on what followed earlier copies"),
    "link": Column("link", "link", "weight from the cursor's token to the chosen one"),
}
_NAME_WIDTH = 6
_WIDEST_COLUMN = 13


@lru_cache(maxsize=1)
def table_panel(
    record: Heads,
    order: Order,
    width: int,
    height: int | None,
    colours: str | None,
    cursor: tuple[int, int] | None = None,
    advice: str = "",
    from_top: bool = False,
) -> list[Line]:
    """It shows the page that has the cursor, or with `from_top` the first."""
    inner, names, heads = width - FRAME_WIDTH, scores_of(record.kind, bool(record.link)), in_order(record, order)
    size = min((inner - _NAME_WIDTH) // len(names), _WIDEST_COLUMN)
    notes = note_lines(record.notes, inner, height) if height else []
    rows = max(height - FRAME_HEIGHT - 1 - len(notes), 1) if height else len(heads)
    at = next((at for at, head in enumerate(heads) if (head.layer, head.head) == cursor), 0)
    start = page_start(0 if from_top else at, rows, len(heads))

    def title(name: Score) -> Segment:
        arrow = ("↑" if order.ascending else "↓") if name == order.by else ""
        words = COLUMNS[name].title if size > 10 else COLUMNS[name].short_title
        return Segment(right(f"{arrow}{words} ", size), palette.CHOSEN if arrow else palette.MUTED)

    def row(head: HeadScores) -> Line:
        style = palette.CURSOR if (head.layer, head.head) == cursor else palette.PLAIN
        pending = head.layer >= record.layers_done
        cells = (_cell(getattr(head, name), COLUMNS[name], size, pending, colours) for name in names)
        return [Segment(f"{head.layer:>2}.{head.head}".ljust(_NAME_WIDTH), style), *chain(*cells)]

    header = [Segment(" head".ljust(_NAME_WIDTH), palette.MUTED if order.by else palette.CHOSEN), *map(title, names)]
    shown = heads[start : start + rows]
    place = f"{start + 1}–{start + len(shown)}" if len(shown) < len(heads) else ""
    link = f"link: {' → '.join(map(brief, record.link_labels))}" if record.link_labels else ""
    meaning = f"{COLUMNS[order.by].title}: {COLUMNS[order.by].meaning}" if order.by else ""
    footer = progress_of(record) or (
        [Segment(text.dotted(meaning, advice), palette.MUTED)] if meaning or advice else []
    )
    name = heading(text.dotted(record.kind, text.counted(len(heads), "head")), text.dotted(place, link))
    return frame([*notes, header, *map(row, shown)], width, height, name, footer)


def progress_of(record: Surveyed) -> Line:
    return (
        [Segment(f"{record.layers_done} of {record.layers} layers done…", palette.WARNING)] if record.is_partial else []
    )


def _cell(value: float | None, column: Column, width: int, pending: bool, colours: str | None) -> Line:
    if value is None:
        return [Segment(right("… " if pending else "– ", width), palette.BORDER)]
    if not column.is_weight:
        return [Segment(right(f"{value:.{2 if value < 100 else 0}f} ", width))]
    # Weak cells stay bare and the ramp is linear here, so that the few strong ones stand out.
    style = palette.MUTED if value < 0.05 else palette.PLAIN if value < 0.25 else heatmap.shade(value**2, colours)
    return [Segment(" " * (width - 7)), Segment(f" {value:.3f} "[-width:], style)]
