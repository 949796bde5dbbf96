"""How far each tensor has moved: in the tree, or ranked. And the tensors that have no counterpart."""

import math
from collections.abc import Container, Sequence
from functools import lru_cache
from typing import NamedTuple

from rich.segment import Segment

from explorer.analyses.compare.results import TensorChange, Unmatched, WeightChanges
from explorer.drawing import palette, text
from explorer.drawing.bars import AXIS_HEIGHT, signed_chart
from explorer.drawing.lines import FRAME_HEIGHT, FRAME_WIDTH, Line, frame, heading, left, note_lines, page_start, spread
from explorer.drawing.outline import Node, Outline
from explorer.drawing.signed import largest
from explorer.records.model import TensorInfo, Tree


class ChangeRow(NamedTuple):
    path: str
    name: str
    change: float


def ranked_rows(tensors: Sequence[TensorChange]) -> list[ChangeRow]:
    ranked = sorted(
        tensors, key=lambda tensor: -math.inf if math.isnan(tensor.relative_change) else -tensor.relative_change
    )
    return [ChangeRow(tensor.name, text.visible(tensor.name), tensor.relative_change) for tensor in ranked]


def tree_rows(record: WeightChanges, toggled: Container[str]) -> list[ChangeRow]:
    """A module's change is that of all its tensors as one vector. Blocks start folded, and so do a module's tensors."""
    outline, squares = _outline(record)
    rows: list[ChangeRow] = []

    def visit(node: Node, depth: int) -> None:
        usually = not (node.name.isdigit() or all(child.tensor for child in node.children))
        is_open = node.is_fold or (bool(node.children) and usually != (node.path in toggled))
        if not node.is_fold:
            size, moved = squares[node.path]
            marker = "▾ " if is_open else "▸ " if node.children else "· "
            change = math.sqrt(moved / size) if size else math.inf if moved else 0.0
            rows.append(ChangeRow(node.path, "  " * depth + marker + text.visible(node.name), change))
        for child in node.children if is_open else ():
            visit(child, depth + (not node.is_fold))

    visit(outline.root, 0)
    return rows


@lru_cache(maxsize=1)
def _outline(record: WeightChanges) -> tuple[Outline, dict[str, tuple[float, float]]]:
    squares = {"": (0.0, 0.0)}
    for tensor in record.tensors:
        names = tensor.name.split(".")
        for path in (".".join(names[:depth]) for depth in range(len(names) + 1)):
            size, moved = squares.get(path, (0.0, 0.0))
            squares[path] = size + tensor.norm**2, moved + tensor.distance**2
    return Outline(Tree("all", None, [TensorInfo(tensor.name, tensor.shape, "") for tensor in record.tensors])), squares


def changes_panel(
    record: WeightChanges, rows: Sequence[ChangeRow], width: int, height: int | None, selected: int | None = None
) -> list[Line]:
    inner = width - FRAME_WIDTH
    notes = note_lines(record.notes, inner, height) if height else []
    size = len(rows) if height is None else max(height - FRAME_HEIGHT - AXIS_HEIGHT - len(notes), 1)
    start = page_start(selected or 0, size, len(rows))
    name_width = min(max([12, *(len(row.name) for row in rows)]), inner * 2 // 3)
    lines = []
    for at, row in enumerate(rows[start : start + size], start):
        name = row.name if len(row.name) <= name_width else "…" + row.name[1 - name_width :]
        figure = text.fraction(row.change) if row.change else "0"
        lines.append(
            [Segment(f"{left(name, name_width)} {figure:>8} ", palette.CHOSEN if at == selected else palette.PLAIN)]
        )
    changes = [row.change for row in rows]
    chart = signed_chart(
        lines, changes[start : start + size], (0, largest(changes)), inner, styles=[palette.BAR] * size
    )
    changed = sum(tensor.distance != 0 for tensor in record.tensors)
    summary = f"{changed:,} of {text.counted(len(record.tensors), 'tensor')} changed"
    footer = (
        Segment(f"{len(record.tensors):,} of {record.to_compare:,} compared…", palette.WARNING)
        if record.is_partial
        else Segment(text.dotted(summary, *_unmatched_counts(record)), palette.MUTED)
    )
    return frame([*notes, *chart], width, height, heading("relative change", "‖b − a‖ / ‖a‖"), [footer])


def _groups(record: WeightChanges) -> dict[str, list[Unmatched]]:
    groups = {"added in b": record.added, "missing from b": record.missing, "of another shape": record.reshaped}
    return {title: tensors for title, tensors in groups.items() if tensors}


def _unmatched_counts(record: WeightChanges) -> list[str]:
    return [f"{len(tensors):,} {title}" for title, tensors in _groups(record).items()]


def unmatched_panel(record: WeightChanges, width: int, height: int | None) -> list[Line]:
    groups, body = _groups(record), list[Line]()
    for title, tensors in groups.items():
        size = len(tensors) if height is None else max((height - FRAME_HEIGHT) // len(groups) - 2, 1)
        size = len(tensors) if height and sum(len(some) + 2 for some in groups.values()) < height else size
        body.append(
            [
                Segment(f"{len(tensors):,} {title}", palette.STRONG),
                Segment(f" · the first {size}" if size < len(tensors) else "", palette.MUTED),
            ]
        )
        for tensor in tensors[:size]:
            shapes = " → ".join(text.shape(shape) for shape in (tensor.a, tensor.b) if shape is not None)
            body.append(
                spread(
                    [Segment(text.visible(tensor.name))], [Segment(f" {shapes}", palette.MUTED)], width - FRAME_WIDTH
                )
            )
        body.append([])
    return frame(
        body[:-1] or [[Segment("Every tensor has its counterpart.", palette.MUTED)]],
        width,
        height,
        heading("not compared"),
    )
