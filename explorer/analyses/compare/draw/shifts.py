"""Where two models of one architecture part ways: hidden states, heads and predictions."""

from functools import lru_cache

from rich.segment import Segment

from explorer.analyses.compare.results import HeadShift, Shifts
from explorer.drawing import palette, text
from explorer.drawing.bars import AXIS_HEIGHT, signed_chart
from explorer.drawing.lines import FRAME_HEIGHT, FRAME_WIDTH, Line, frame, heading, left, note_lines, page_start, wrap
from explorer.drawing.signed import Cell, largest, signed_grid, signed_legend

_PRINTED_BARS = 10
_COLUMN = 7
# Below this, the colours would show rounding.
_FAINTEST = 1e-4


def similarity_panel(
    record: Shifts, width: int, height: int | None, colours: str | None, cursor: Cell | None = None
) -> list[Line]:
    inner, (distances, top) = width - FRAME_WIDTH, _distances(record)
    notes = note_lines(record.notes, inner, height) if height else []
    rows, columns = (
        [f"{layer:>2}" for layer in range(len(record.similarity))],
        [text.token(label) for label in record.labels],
    )
    cursor = cursor if cursor in distances else None
    grid = signed_grid(
        rows, columns, distances, top, inner, height and height - FRAME_HEIGHT - len(notes), colours, cursor, _COLUMN
    )
    footer = signed_legend(top, colours, only_positive=True)
    if cursor:
        footer = [
            Segment(
                f"layer {cursor[0]} at {columns[cursor[1]]}: 1 − {record.similarity[cursor]:.4f}  ", palette.CHOSEN
            ),
            *footer,
        ]
    return frame([*notes, *grid], width, height, heading("how far the hidden states are apart", "1 − cosine"), footer)


@lru_cache(maxsize=1)
def _distances(record: Shifts) -> tuple[dict[Cell, float], float]:
    cells = {(y, x): 1 - cosine for y, row in enumerate(record.similarity.tolist()) for x, cosine in enumerate(row)}
    return cells, max(largest(list(cells.values())), _FAINTEST)


@lru_cache(maxsize=1)
def heads_by_shift(record: Shifts) -> list[HeadShift]:
    return sorted(record.heads, key=lambda head: -head.moved)


def moved_heads_panel(
    record: Shifts, width: int, height: int | None, cursor: tuple[int, int] | None = None
) -> list[Line]:
    heads = heads_by_shift(record)
    selected = next((at for at, head in enumerate(heads) if (head.layer, head.head) == cursor), None)
    rows = [(f"{f'{head.layer}.{head.head}':>6}", head.moved) for head in heads]
    return _ranking(
        record.problems[0],
        rows,
        width,
        height,
        selected,
        heading("heads that moved most"),
        "share of attention moved",
    )


def moved_tokens_panel(record: Shifts, width: int, height: int | None) -> list[Line]:
    size, rows = max(min((width - 30) // 4, 14), 5), []
    for token in sorted(record.tokens, key=lambda token: -token.moved):
        place = (
            left("the text", size + 5)
            if token.position is None
            else f"{token.position:>4} {left(text.token(token.label), size)}"
        )
        rows.append(
            (f"{place} {left(text.token(token.a.label), size)} → {left(text.token(token.b.label), size)}", token.moved)
        )
    return _ranking(
        record.problems[1],
        rows,
        width,
        height,
        None,
        heading("predictions that moved most", "a's best → b's"),
        "share of probability moved",
    )


def _ranking(
    problem: str,
    rows: list[tuple[str, float]],
    width: int,
    height: int | None,
    selected: int | None,
    title: Line,
    meaning: str,
) -> list[Line]:
    if not any(value for _, value in rows):
        return frame(
            wrap(problem or "There is no difference.", width - FRAME_WIDTH, palette.MUTED), width, height, title
        )
    size = _PRINTED_BARS if height is None else max(height - FRAME_HEIGHT - AXIS_HEIGHT, 1)
    shown = rows[(start := page_start(selected or 0, size, len(rows))) : start + size]
    lines = [
        [Segment(f"{name} {text.fraction(value):>6} ", palette.CHOSEN if at == selected else palette.PLAIN)]
        for at, (name, value) in enumerate(shown, start)
    ]
    top = max(largest([value for _, value in rows]), _FAINTEST)
    chart = signed_chart(
        lines, [value for _, value in shown], (0, top), width - FRAME_WIDTH, styles=[palette.BAR] * size
    )
    return frame(chart, width, height, title, [Segment(meaning, palette.MUTED)])
