"""The pictures that `explorer attention` and `explorer heads` print."""

from explorer.analyses.attention.draw.arithmetic import arithmetic_panel
from explorer.analyses.attention.draw.bars import bars_panel
from explorer.analyses.attention.draw.grid import grid_panel, tiling
from explorer.analyses.attention.draw.links import links_of
from explorer.analyses.attention.draw.map import Cell, map_panel
from explorer.analyses.attention.draw.shaded import text_panel
from explorer.analyses.attention.draw.table import table_panel
from explorer.analyses.attention.question import AskAttention, AskAttentionMap, AskHeads, AskThumbnails
from explorer.analyses.attention.results import (
    Arithmetic,
    Attention,
    AttentionMap,
    Heads,
    Order,
    Thumbnails,
    checked_ends,
)
from explorer.drawing import palette
from explorer.drawing.canvas import Canvas, picture
from explorer.drawing.lines import Line
from explorer.drawing.matrix import resolution
from explorer.records.positions import AttentionShape
from explorer.records.questions import AskAttentionShape

_MAP_HEIGHT = 43
_TEXT_HEIGHT = 12
_LINES_PER_LAYER = 6


@picture.register
def one_head(question: AskAttention, canvas: Canvas) -> list[Line]:
    run, width, colours = question.run, canvas.width, canvas.colours
    if question.arithmetic:
        return arithmetic_panel(canvas.ask(question, Arithmetic), width, None, colours)
    shape = canvas.ask(AskAttentionShape(run, question.kind), AttentionShape)
    head, (query, key) = question.head_id(shape.first_layer), checked_ends(shape, question.position, question.key)
    incoming = query is None and key is not None
    query = shape.default_query if query is None and not incoming else query
    links = links_of(canvas.ask(AskAttention.of(run, head, query, key if incoming else None), Attention), incoming)
    chosen = None if incoming or key is None else links.chosen(key)

    height = min(_MAP_HEIGHT, len(shape.queries.word_starts if head.words else shape.queries.labels) + 3)
    tokens = max(len(shape.queries.labels), len(shape.keys.labels))
    cells = canvas.ask(AskAttentionMap(run, head, *resolution(tokens, width, height)), AttentionMap)
    cell = Cell(query, key, "" if chosen is None else links.reading(chosen))
    lines = map_panel(cells, width, height, colours, cell, shrink=True)
    if palette.ramp(colours):
        side, at = shape.queries if incoming else shape.keys, links.own.positions[0]
        marked = range(0) if shape.kind == "cross" else range(at, at + 1)
        lines = lines + text_panel(links, side, width, _TEXT_HEIGHT, colours, marked, shrink=True)
    return lines + bars_panel(links, width, None, chosen)


@picture.register
def all_heads(question: AskHeads, canvas: Canvas) -> list[Line]:
    if not question.grid:
        return table_panel(canvas.ask(question, Heads), Order(question.sort), canvas.width, None, canvas.colours)
    heads = canvas.ask(AskAttentionShape(question.run, question.kind), AttentionShape).heads
    tiles = tiling(heads, canvas.width, _LINES_PER_LAYER * len(heads))
    record = canvas.ask(AskThumbnails(question.run, question.kind, *tiles.resolution), Thumbnails)
    return grid_panel(record, tiles, canvas.width, None, canvas.colours)
