"""What the commands `attention` and `heads` print."""

from typing import TYPE_CHECKING

from msgspec import structs

from explorer.analyses.attention.draw.arithmetic import arithmetic_panel
from explorer.analyses.attention.draw.bars import bars_panel
from explorer.analyses.attention.draw.grid import grid_panel, tiling
from explorer.analyses.attention.draw.links import links_of
from explorer.analyses.attention.draw.map import Cell, map_panel
from explorer.analyses.attention.draw.shaded import text_panel
from explorer.analyses.attention.draw.table import Order, in_order, table_panel
from explorer.cli.output import Output
from explorer.drawing import palette
from explorer.drawing.matrix import resolution
from explorer.records.heads import Score
from explorer.records.inputs import HeadId
from explorer.runtime.jobs import finished

if TYPE_CHECKING:
    from explorer.analyses.attention.compute.answers import Answers

_MAP_HEIGHT = 43
_TEXT_HEIGHT = 12
_LINES_PER_LAYER = 6


class AttentionPrinter:
    def __init__(self, answers: "Answers", default_position: int, output: Output, width: int) -> None:
        self._answers, self._default_position = answers, default_position
        self._output, self._width = output, width

    def layer_or_first(self, layer: int | None) -> int:
        return self._answers.shape().first_layer if layer is None else layer

    def head(self, head: HeadId, position: int | None, key: int | None = None) -> None:
        if self._output.wants_data:
            self._output.data(finished(self._answers.weights(head, position, key)))
            return
        incoming, colours, shape = position is None and key is not None, self._output.colours, self._answers.shape()
        query = None if incoming else self._position(position)
        self._answers.check(query, key)
        links = links_of(finished(self._answers.weights(head, query, key if incoming else None)), incoming)
        chosen = None if incoming or key is None else links.chosen(key)
        height = min(_MAP_HEIGHT, len(shape.queries.word_starts if head.words else shape.queries.labels) + 3)
        tokens = max(len(shape.queries.labels), len(shape.keys.labels))
        cells = finished(self._answers.map(head, resolution(tokens, self._width, height)))
        cell = Cell(query, key, "" if chosen is None else links.reading(chosen))
        lines = map_panel(cells, self._width, height, colours, cell, shrink=True)
        if palette.ramp(colours):
            side, at = shape.queries if incoming else shape.keys, links.own.positions[0]
            marked = range(0) if shape.kind == "cross" else range(at, at + 1)
            lines = lines + text_panel(links, side, self._width, _TEXT_HEIGHT, colours, marked, shrink=True)
        self._output.picture(lines + bars_panel(links, self._width, None, chosen), (*links.record.notes, *cells.notes))

    def arithmetic(self, layer: int, head: int, position: int | None, key: int | None) -> None:
        record = self._answers.arithmetic(layer, head, self._position(position), key)
        self._output.show(record, lambda: arithmetic_panel(record, self._width, None, self._output.colours))

    def table(self, by: Score | None, position: int | None, key: int | None) -> None:
        record = finished(self._answers.heads(None if key is None else (self._position(position), key)))
        ordered = structs.replace(record, heads=in_order(record, Order(by)))
        self._output.show(ordered, lambda: table_panel(record, Order(by), self._width, None, self._output.colours))

    def grid(self) -> None:
        heads = self._answers.shape().heads
        tiles = tiling(heads, self._width, _LINES_PER_LAYER * len(heads))
        record = finished(self._answers.thumbnails(tiles.resolution))
        self._output.show(record, lambda: grid_panel(record, tiles, self._width, None, self._output.colours))

    def _position(self, position: int | None) -> int:
        return self._default_position if position is None else position
