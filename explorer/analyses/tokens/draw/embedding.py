"""A token's vectors on the way to the first block, and the cosines between a text's tokens."""

import math
from functools import lru_cache

from rich.segment import Segment

from explorer.analyses.tokens.question import Similarity
from explorer.drawing import heatmap, palette, text
from explorer.drawing.lines import (
    FRAME_HEIGHT,
    FRAME_WIDTH,
    Line,
    clip,
    frame,
    heading,
    index_among,
    left,
    note_lines,
    wrap,
)
from explorer.drawing.matrix import Axis, Grid
from explorer.records.token_steps import Embedding, EmbeddingVector

_MEANINGS = {
    "scaled": "the row, as the table's module gives it out",
    "position": "added for its place in the text",
    "segment": "added for its text of a pair",
    "sum": "these, added up",
    "normalised": "to a standard spread",
    "projected": "to the blocks' width",
    "result": "what layer 0 receives",
}
_ROLE_WIDTH = 11
_LEVELS = "▁▂▃▄▅▆▇█"


@lru_cache(maxsize=1)
def embedding_panel(record: Embedding, width: int, height: int | None = None) -> list[Line]:
    inner, label = width - FRAME_WIDTH, clip(text.token(record.label), 20)
    nearest = "  ".join(f"{text.token(other.label)}:{other.similarity:.2f}" for other in record.neighbours)
    ending = [
        [Segment("nearest in the vocabulary", palette.ACCENT), Segment("  by cosine in the table", palette.MUTED)]
    ]
    ending += [[Segment("  "), *line] for line in wrap(nearest, inner - 2)]
    body = note_lines(record.notes, inner) if height else []
    lines_each = 4
    if height is not None:
        lines_each = (height - FRAME_HEIGHT - len(body) - min(len(ending), 3)) // max(len(record.vectors), 1)
    for vector in record.vectors:
        body += _vector_lines(vector, record.id, inner, lines_each)
    return frame([*body, *ending], width, height, heading(f"{label} as a vector", f"position {record.position}"))


def _vector_lines(vector: EmbeddingVector, id: int, width: int, lines: int) -> list[Line]:
    role = Segment(left(vector.role, _ROLE_WIDTH), palette.ACCENT)
    values = vector.values[:width].tolist()
    shown = values[: max((width - (2 if lines > 1 else _ROLE_WIDTH + 11) - 2) // 8, 1)]
    numbers = Segment("".join(f"{value:+7.3f} " for value in shown) + ("…" if len(shown) < len(vector.values) else ""))
    if lines <= 1:
        return [[role, Segment(left(text.shape(vector.shape), 11), palette.MUTED), numbers]]
    meaning = f"row {id} of the table" if vector.role == "token" else _MEANINGS.get(vector.role, "")
    norm = math.sqrt(float((vector.values**2).sum()))
    facts = text.dotted(meaning, text.shape(vector.shape), f"norm {norm:.3g}", text.visible(vector.module))
    drawn = [[role, Segment(facts, palette.MUTED)], [Segment("  "), numbers]]
    if lines >= 4:
        finite = [value if math.isfinite(value) else 0 for value in values[: width - 20]]
        largest = max(map(abs, finite)) or 1
        shape = "".join(_LEVELS[round((value / largest + 1) / 2 * (len(_LEVELS) - 1))] for value in finite)
        drawn.append(
            [Segment(f"  {shape}", palette.BAR), Segment(f" first {len(finite)}, ±{largest:.2g}", palette.MUTED)]
        )
    return drawn + ([[]] if lines >= 3 else [])


@lru_cache(maxsize=1)
def similarity_panel(
    record: Similarity, width: int, height: int, colours: str | None, position: int | None
) -> list[Line]:
    grid, lowest = _grid(record, width, height, colours)
    index = index_among(position, record.first, len(record.labels))
    closest, detail = None, ""
    if index is not None and len(record.closest) == len(record.labels):
        at, label, cosine = record.closest[index]
        closest = index_among(at, record.first, len(record.labels))
        detail = f"closest {clip(text.token(label), 12)} at {at}: {cosine:.3f}"
    legend = heatmap.legend(colours, width, (lowest + 1) / 2, 1, start=lowest)
    title = heading(f"cosines after layer {record.layer}", detail)
    return frame(grid.body(index, closest, height), width, height, title, legend)


@lru_cache(maxsize=1)
def _grid(record: Similarity, width: int, height: int, colours: str | None) -> tuple[Grid, float]:
    """The ramp runs evenly from just under the lowest cosine, since in most layers all are well above zero."""
    lowest = float(record.cells.min())
    lowest = min(math.floor(lowest * 10) / 10, 0.9) if math.isfinite(lowest) else -1
    linear = ((record.cells - lowest) / (1 - lowest)) ** 2
    axis = Axis(range(record.first, record.first + len(record.labels)), record.labels)
    return Grid(linear, axis, axis, width, height, colours), lowest
