"""Two tokenizations lined up, above both models' predictions."""

from functools import lru_cache

from msgspec.structs import replace
from rich.cells import cell_len
from rich.segment import Segment

from explorer.analyses.compare.draw.designs import SIDES
from explorer.analyses.compare.results import BothAnswers
from explorer.drawing import palette, text
from explorer.drawing.by_token import labels_panel
from explorer.drawing.candidates import prediction_panel
from explorer.drawing.lines import (
    FRAME_WIDTH,
    Line,
    beside,
    clip,
    frame,
    heading,
    left,
    message,
    note_lines,
    page_start,
    retitle,
)
from explorer.records.tasks import TOKEN_LABELS

_PRINTED_HEIGHT = 15
_WIDEST_COLUMN = 40


@lru_cache(maxsize=1)
def answers_panel(
    record: BothAnswers, width: int, height: int | None, colours: str | None, selected: int | None = None
) -> list[Line]:
    above = _tokens_panel(record, width, height and max(height // 12, 1))
    room = max(height - len(above), 3) if height else _PRINTED_HEIGHT
    sizes = width // 2, width - width // 2
    first, second = (
        _prediction(record, side, size, room, colours, None if side else selected) for side, size in enumerate(sizes)
    )
    return [*above, *beside(first, second)][:height]


def _prediction(
    record: BothAnswers, side: int, width: int, height: int, colours: str | None, selected: int | None
) -> list[Line]:
    prediction, mark = record.predictions[side], Segment(f"{'ab'[side]}: ", SIDES[side] + palette.STRONG)
    if prediction is None:
        return message(record.problems[side], width, height, "ab"[side], palette.MUTED)
    if side and (first := record.predictions[0]):
        prediction = replace(prediction, notes=tuple(note for note in prediction.notes if note not in first.notes))
    if prediction.task in TOKEN_LABELS:
        panel = labels_panel(prediction, width, height, colours, record.positions[side])
    else:
        # On one scale, so that the two charts' bars can be compared.
        scale = max(one.positions[0].candidates[0].probability or 0 for one in record.predictions if one)
        panel = prediction_panel(prediction, 0, width, height, selected, scale=scale)
    return retitle(panel, [mark, *panel[0][1:-1]])


def _tokens_panel(record: BothAnswers, width: int, pairs_of_lines: int | None) -> list[Line]:
    """The page that has the cursor. Where the two split a stretch differently, it is underlined."""
    inner = width - FRAME_WIDTH - 2
    pages: list[tuple[Line, Line]] = []
    used, cursor_page = inner, 0
    for column in record.columns:
        spans = column.a, column.b
        cells = [
            clip(" ".join(map(text.token, labels[slice(*span)])), min(inner, _WIDEST_COLUMN))
            for labels, span in zip(record.labels, spans, strict=True)
        ]
        size, differs = max(map(cell_len, cells)), len({end - start for start, end in spans}) > 1
        if used + size > inner:
            pages.append(([Segment("a ", SIDES[0])], [Segment("b ", SIDES[1])]))
            used = 0
        is_cursor = column.a[0] <= record.positions[0] < column.a[1]
        cursor_page = len(pages) - 1 if is_cursor else cursor_page
        for line, cell in zip(pages[-1], cells, strict=True):
            style = palette.CURSOR if is_cursor else palette.CHANGED if differs else palette.PLAIN
            line += [Segment(cell, style), Segment(left("", size - cell_len(cell) + 2))]
        used += size + 2
    start = page_start(cursor_page, pairs_of_lines or len(pages), len(pages))
    body = [line for page in pages[start : start + (pairs_of_lines or len(pages))] for line in ([], *page)][1:]
    notes = note_lines(record.notes, inner)[:2] if pairs_of_lines else []
    counts = f"{len(record.labels[0]):,} against {len(record.labels[1]):,}"
    return frame([*notes, *body], width, None, heading("tokens, lined up by character", counts))
