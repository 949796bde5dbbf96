"""Layers against heads, with a thumbnail of each."""

from functools import lru_cache
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style

from explorer.analyses.attention.draw.table import progress_of
from explorer.analyses.attention.results import Thumbnails
from explorer.drawing import heatmap, palette, text
from explorer.drawing.lines import FRAME_HEIGHT, FRAME_WIDTH, Line, centre, frame, heading, left, note_lines, page_start
from explorer.records.base import Array

_LABEL_WIDTH = 3
_FEWEST_LINES, _MOST_LINES = 3, 16


class Tiling(NamedTuple):
    lines: int
    width: int
    """Of one thumbnail. Half a line and one cell part it from the next."""

    @property
    def resolution(self) -> tuple[int, int]:
        return 2 * self.lines - 1, self.width


def tiling(heads: list[int], width: int, height: int, zoom: int = 0) -> Tiling:
    """The largest thumbnails that all fit, unless those would be too small to read."""
    rows, across = max(height - FRAME_HEIGHT - 1, 1), max(width - FRAME_WIDTH - _LABEL_WIDTH - 1, 2)
    fitting = across // max(heads) - 1
    lines = max(min(rows // len(heads), (fitting + 1) // 2), _FEWEST_LINES) + 2 * zoom
    lines = min(lines, rows, _MOST_LINES)
    return Tiling(lines, min(max(2 * lines - 1, 0 if zoom else min(fitting, 4 * lines)), across - 1))


@lru_cache(maxsize=1)
def grid_panel(
    record: Thumbnails,
    tiles: Tiling,
    width: int,
    height: int | None,
    colours: str | None,
    cursor: tuple[int, int] | None = None,
    without_sink: bool = False,
) -> list[Line]:
    """Without a `height`, heads that don't fit side by side go on in further rows."""
    inner, (layer, head), most = width - FRAME_WIDTH, cursor or (0, 0), max(record.heads)
    notes = note_lines(record.notes, inner, height) if height else []
    across = min(max((inner - _LABEL_WIDTH - 1) // (tiles.width + 1), 1), most)
    down = max((height - FRAME_HEIGHT - 1 - len(notes)) // tiles.lines, 1) if height else record.layers
    first = page_start(layer, down, record.layers)
    layers = range(record.layers)[first : first + down]

    body = list(notes)
    for start in [page_start(head, across, most)] if height else range(0, most, across):
        heads = range(most)[start : start + across]
        numbers = (Segment(f" {centre(str(at), tiles.width)}", _style(cursor and at == head)) for at in heads)
        body.append([Segment(" " * _LABEL_WIDTH), *numbers])
        for index in layers:
            body += _layer(record, index, heads, tiles, colours, cursor, without_sink)

    shown = _some_of("layer", layers, record.layers)
    along = _some_of("head", heads if height else range(most), most)
    title = heading(text.dotted(record.kind, "all heads"), f"{shown} down, {along} across")
    scale = " · each to its largest weight past the first key" if without_sink else " · largest weight per cell"
    legend = [*heatmap.legend(colours, width), Segment(scale, palette.MUTED)]
    return frame(body, width, height, title, progress_of(record) or legend)


def _some_of(noun: str, shown: range, count: int) -> str:
    if len(shown) == count:
        return f"{noun}s"
    return f"{noun}s {shown[0]}–{shown[-1]} of {count}" if len(shown) > 1 else f"{noun} {shown[0]} of {count}"


def _layer(
    record: Thumbnails,
    layer: int,
    heads: range,
    tiles: Tiling,
    colours: str | None,
    cursor: tuple[int, int] | None,
    without_sink: bool,
) -> list[Line]:
    middle, is_cursors = (tiles.lines - 1) // 2, bool(cursor and cursor[0] == layer)
    lines = [
        [Segment(f"{layer if y == middle else '':>{_LABEL_WIDTH}}", _style(is_cursors))] for y in range(tiles.lines)
    ]
    if record.cells[layer] is None:
        why = "no attention" if not record.heads[layer] else "…" if layer >= record.layers_done else "not available"
        lines[middle].append(Segment(f" {left(why, tiles.width + 14)}", palette.BORDER))
        return lines
    chosen = cursor[1] if cursor and is_cursors else -2
    drawn = range(heads.start, min(heads.stop, record.heads[layer]))
    for head in (*drawn, drawn.stop):
        is_edge = head - chosen in (0, 1) and chosen in drawn
        picture = _thumbnail(record, layer, head, tiles, colours, without_sink) if head in drawn else [[]] * tiles.lines
        for y, (line, cells) in enumerate(zip(lines, picture, strict=True)):
            edge = "▐▌▝▘"[head - chosen + (2 if y == tiles.lines - 1 else 0)] if is_edge else " "
            line += [Segment(edge, palette.MARK if is_edge else None), *cells]
    return lines


@lru_cache(maxsize=2048)
def _thumbnail(
    record: Thumbnails, layer: int, head: int, tiles: Tiling, colours: str | None, without_sink: bool
) -> list[Line]:
    all_cells, tops = record.cells[layer], record.largest_past_first[layer]
    assert all_cells is not None and tops is not None
    cells, (rows, columns) = all_cells[head], tiles.resolution
    stretched = cells[:, _stretch(cells, 1, columns)]
    return heatmap.paint(stretched, _stretch(cells, 0, rows), 1, colours, tops[head] if without_sink else 1)


def _stretch(cells: Array, axis: int, size: int) -> list[int]:
    return [index * cells.shape[axis] // size for index in range(size)]


def _style(is_cursors: object) -> Style:
    return palette.CHOSEN if is_cursors else palette.MUTED
