"""The module tree."""

from rich.segment import Segment

from explorer.drawing import palette, text
from explorer.drawing.lines import FRAME_HEIGHT, FRAME_WIDTH, Line, frame, heading, left, note_lines, page_start, right
from explorer.drawing.outline import Node, Row
from explorer.records.model import Tree

_WIDEST_NAMES = 76
_SHAPE_WIDTH = 14
_COUNT_WIDTH = 13


def tree_panel(
    tree: Tree,
    rows: list[Row],
    width: int,
    height: int | None = None,
    selected: int | None = None,
    remarks: tuple[str, ...] = (),
) -> list[Line]:
    inner = width - FRAME_WIDTH
    stored = tree.parameters is None
    notes = note_lines([*(() if stored else tree.notes), *remarks], inner)[: height // 3] if height else []
    size = len(rows) if height is None else max(height - FRAME_HEIGHT - 1 - len(notes), 1)
    start = page_start(selected or 0, size, len(rows))

    bar_width = (
        max(min((inner - 56) // 4, 16), inner - _WIDEST_NAMES - _SHAPE_WIDTH - _COUNT_WIDTH - 4) if inner >= 76 else 0
    )
    names = max(inner - _SHAPE_WIDTH - _COUNT_WIDTH - 2 - (bar_width and bar_width + 2), 2)
    name_width, class_width = names * 2 // 3, names - names * 2 // 3

    def columns(kind: str, shape: str, count: str) -> str:
        return f" {left(kind, class_width)}{right(shape, _SHAPE_WIDTH)} {right(count, _COUNT_WIDTH)}"

    titles = columns("dtype", "shape", "values") if stored else columns("class", "shape", "parameters")
    body = [*notes, [Segment(left("name", name_width) + titles + ("  share" if bar_width > 0 else ""), palette.MUTED)]]
    for index, row in enumerate(rows[start : start + size], start):
        node = row.node
        guide, plain, muted = (
            (palette.CURSOR,) * 3 if index == selected else (palette.BORDER, palette.PLAIN, palette.MUTED)
        )
        marker = "▾ " if row.is_open else "▸ " if node.children else "· "
        figures = columns(kind_of(node), shape_of(node), count_of(node))
        # In a deep tree, the guides give way before the name does.
        indent = row.guide[-max(name_width - 12, 2) :]
        line = [
            Segment(indent, guide),
            Segment(marker, muted),
            Segment(left(_name(node), name_width - len(indent) - 2), plain),
        ]
        line += [Segment(figures[: -_COUNT_WIDTH - 1], muted), Segment(figures[-_COUNT_WIDTH - 1 :], plain)]
        if bar_width:
            line.append(Segment("  " + _bar(node.size / (rows[0].node.size or 1), bar_width), palette.BAR))
        body.append(line)

    title = heading("stored tensors", "provisional" if height else "") if stored else heading("modules")
    footer = [Segment(text.visible(rows[selected].node.path), palette.MUTED)] if selected else None
    return frame(body, width, height, title, footer)


def kind_of(node: Node) -> str:
    if node.is_fold:
        return f"{len(node.children)} more alike"
    if node.module:
        return text.visible(node.module.class_name) if node.path else ""
    tensor = _main_tensor(node).tensor
    return tensor.dtype if tensor else ""


def shape_of(node: Node) -> str:
    tensor = _main_tensor(node).tensor
    return text.shape(tensor.shape) if tensor else ""


def count_of(node: Node) -> str:
    if node.size:
        return f"{node.size:,}" if node.size < 10**10 else text.count(node.size)
    return "tied" if _main_tensor(node).counted_elsewhere else ""


def _name(node: Node) -> str:
    return (
        text.visible(node.name)
        + (f" ×{node.length}" if node.length else "")
        + (f" · runs {node.runs}×" if node.runs > 1 else "")
    )


def _main_tensor(node: Node) -> Node:
    """The tensor that stands for a module such as Linear: its weight."""
    return next((child for child in node.children[:8] if child.name == "weight"), node)


def _bar(share: float, width: int) -> str:
    whole, half = divmod(round(share * width * 2), 2)
    return "━" * whole + "╸" * half
