"""One head as a heatmap, with queries down the side and keys along the bottom."""

from functools import lru_cache

from rich.segment import Segment

from explorer.records.attention import AttentionMap
from explorer.render import heatmap, palette
from explorer.render.lines import Line, frame, heading
from explorer.render.matrix import Grid


@lru_cache(maxsize=1)
def map_panel(
    record: AttentionMap,
    width: int,
    height: int,
    colours: str | None,
    query: int | None = None,
    key: int | None = None,
    shrink: bool = False,
) -> list[Line]:
    """Marks the `query`'s row and the `key`'s column on the axes. With `shrink`, spare lines are left out."""
    grid = _grid(record, width, height, colours)
    pooled = record.cells.shape != (len(record.labels),) * 2
    detail = "max-pooled" if pooled else ""
    if width >= 56:
        detail = "largest weight per cell" if pooled else "rows look at columns"
    legend = heatmap.legend(colours, width)
    if grid.has_masked:
        legend.append(Segment(" · blank: masked", palette.MUTED))
    room = None if shrink else height
    title = heading(f"layer {record.layer} · head {record.head}", detail)
    return frame(grid.body(query, key, room), width, room, title, legend)


@lru_cache(maxsize=2)
def _grid(record: AttentionMap, width: int, height: int, colours: str | None) -> Grid:
    return Grid(record.cells, record.labels, width, height, colours)
