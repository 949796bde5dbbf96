"""Layers against tokens: what each layer would answer."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

from rich.segment import Segment

from explorer.analyses.lens.question import Lens, LensGrid
from explorer.drawing import heatmap, palette, text
from explorer.drawing.candidates import amount, name_of
from explorer.drawing.lines import FRAME_HEIGHT, FRAME_WIDTH, Line, aired, frame, heading, left, note_lines, page_start
from explorer.records.prediction import Candidate
from explorer.records.tasks import Task

_NAME_WIDTH = 5
_NARROWEST_CELL, _ROOMY_CELL, _WIDEST_CELL, _ONLY_CELL = 14, 18, 20, 48


def columns_that_fit(width: int) -> int:
    cell = min(max(width // 8, _NARROWEST_CELL), _ROOMY_CELL)
    return max((width - FRAME_WIDTH - _NAME_WIDTH - 1) // cell, 1)


def window_start(position: int, size: int, total: int) -> int:
    """Pages count from the text's end, where the cursor starts, so that moving back from there turns none."""
    return max(total - size - page_start(total - 1 - position, size, total), 0)


def row_name(row: int) -> str:
    return f"layer {row - 1}" if row else "embedding"


@lru_cache(maxsize=1)
def lens_grid_panel(
    record: LensGrid,
    task: Task,
    width: int,
    height: int | None,
    colours: str | None,
    position: int | None = None,
    row: int | None = None,
) -> list[Line]:
    inner = width - FRAME_WIDTH
    column = 0 if record.start is None else None if position is None else position - record.start
    column = column if column is not None and 0 <= column < len(record.labels) else None
    notes = note_lines(record.notes, inner, height) if height else []
    room = height - FRAME_HEIGHT - len(notes) - 1 if height else len(record.cells)
    headers = ["the whole text"] if record.start is None else [text.token(label) for label in record.labels]
    header, *lines = _grid(headers, record.cells, task, inner, colours, column, row)
    if len(lines) > room:  # the real output stays in view
        start = page_start(min(row or 0, len(lines) - 2), room - 1, len(lines) - 1)
        skips = start + room < len(lines)
        name = lines[-1][0]._replace(text="⋮" + lines[-1][0].text[1:]) if skips else lines[-1][0]
        lines = [*lines[start : start + room - 1], [name, *lines[-1][1:]]]
    elif height:
        lines = aired(lines, room)
    footer = heatmap.legend(colours, width) if palette.ramp(colours) and task != "regression" else []
    if column is not None and row is not None:
        cell = record.cells[min(row, len(record.cells) - 1)][column]
        reading = f"{row_name(row)}: {name_of(cell, task)} {amount(cell.probability, cell.logit)}"
        footer = [*footer, *([Segment("  ")] if footer else []), Segment(reading, palette.CHOSEN)]
    title = heading("what each layer would answer", "the last row is the real output")
    return frame([*notes, header, *lines], width, height, title, footer)


def ranks_panel(record: Lens, width: int, colours: str | None) -> list[Line]:
    """One position's best candidates in each layer."""
    cells = [layer.candidates[: columns_that_fit(width)] for layer in record.layers]
    lines = _grid([f"#{c.rank}" for c in cells[0]], cells, record.task, width - FRAME_WIDTH, colours, None, None)
    return frame(lines, width, None, heading("each layer's best", subject_of(record)))


def subject_of(record: Lens) -> str:
    return "the whole text" if record.position is None else f"{text.token(record.label)} at position {record.position}"


def _grid(
    headers: Sequence[str],
    cells: Sequence[Sequence[Candidate]],
    task: Task,
    width: int,
    colours: str | None,
    column: int | None,
    row: int | None,
) -> list[Line]:
    size = min((width - _NAME_WIDTH - 1) // len(headers), _WIDEST_CELL if len(headers) > 1 else _ONLY_CELL) - 1

    def cell(x: int, y: int) -> Line:
        candidate = cells[y][x]
        probability = candidate.probability
        figure = f"{candidate.logit:.3g}" if probability is None else f"{probability:.0%}"
        style = heatmap.shade(probability or 0, colours) + (palette.STRONG if candidate.id == cells[-1][x].id else None)
        content = f"{left(name_of(candidate, task), size - len(figure) - 2)} {figure}"
        if (x, y) == (column, row):
            return [Segment("[", palette.MARK), Segment(content, style), Segment("]", palette.MARK)]
        return [Segment(f" {content} ", style)]

    titles = (
        Segment(f" {left(name, size)}", palette.CHOSEN if x == column else palette.PLAIN)
        for x, name in enumerate(headers)
    )
    lines = [[Segment("layer ", palette.MUTED), *titles]]
    for y, candidates in enumerate(cells):
        name = Segment(f"{y - 1 if y else 'embed':>{_NAME_WIDTH}}", palette.CHOSEN if y == row else palette.MUTED)
        lines.append([name, Segment(" "), *chain.from_iterable(cell(x, y) for x in range(len(candidates)))])
    return lines
