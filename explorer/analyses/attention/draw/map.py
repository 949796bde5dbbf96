"""One head as a heatmap, with queries down the side and keys along the bottom."""

from functools import lru_cache
from typing import NamedTuple

from rich.segment import Segment

from explorer.analyses.attention.draw.naming import bucket_prefixes, long_name
from explorer.analyses.attention.results import AttentionMap, index_of
from explorer.drawing import heatmap, palette, text
from explorer.drawing.lines import Line, frame, heading, width_of
from explorer.drawing.matrix import Axis, Grid


class Cell(NamedTuple):
    query: int | None = None
    key: int | None = None
    reading: str = ""
    """Its exact value, in words."""


@lru_cache(maxsize=1)
def map_panel(
    record: AttentionMap,
    width: int,
    height: int,
    colours: str | None,
    cell: Cell = Cell(),  # noqa: B008
    without_sink: bool = False,
    zoom: int = 0,
    shrink: bool = False,
) -> list[Line]:
    """With `shrink`, spare lines are left out."""
    top = record.largest_past_first if without_sink else 1
    grid = _grid(record, width, height, colours, top)
    pooled = grid.merges_rows or record.cells.shape != (len(record.positions), len(record.key_positions))
    details = [f"zoom ×{2**zoom}" if zoom else "", "words" if record.words else "", "max-pooled" if pooled else ""]
    if width >= 56:
        details[2] = "largest weight per cell" if pooled else "" if cell.reading else "rows look at columns"
    title = heading(long_name(record), text.dotted(*details))
    if cell.reading:
        readings = (Segment(f"   {cell.reading}"), Segment(f" {cell.reading.split()[-1]}"))
        title += [reading for reading in readings if width_of([*title, reading]) <= width - 6][:1]

    remarks = ["blank: masked" if grid.has_masked else "", "first key off the scale" if without_sink else ""]
    remarks.append("₁ bucket" if record.buckets is not None else "")
    legend = heatmap.legend(colours, width, top / 4, top)
    for remark in filter(None, remarks):
        if width_of(legend) + len(remark) + 9 <= width:
            legend.append(Segment(f" · {remark}", palette.MUTED))
    row = _within(cell.query, record.positions, record.ends[0])
    column = _within(cell.key, record.key_positions, record.ends[1])
    room = None if shrink else height
    return frame(grid.body(row, column, room), width, room, title, legend)


def _within(position: int | None, starts: list[int], end: int) -> int | None:
    return index_of(position, starts) if position is not None and starts[0] <= position < end else None


@lru_cache(maxsize=2)
def _grid(record: AttentionMap, width: int, height: int, colours: str | None, top: float) -> Grid:
    prefixes = bucket_prefixes(record)
    rows = Axis(record.positions, record.query_labels, prefixes)
    columns = Axis(record.key_positions, record.key_labels, prefixes)
    return Grid(record.cells, rows, columns, width, height, colours, top)
