"""The module tree, and the details of one node."""

from rich.segment import Segment

from explorer.records.model import Tree
from explorer.render import palette, text
from explorer.render.lines import (
    FRAME_HEIGHT,
    FRAME_WIDTH,
    Line,
    frame,
    heading,
    left,
    note_lines,
    page_start,
    right,
    spread,
    wrap,
)
from explorer.render.outline import Node, Row

_WIDEST_NAMES = 76
_SHAPE_WIDTH = 14
_COUNT_WIDTH = 13


def tree_panel(
    tree: Tree, rows: list[Row], width: int, height: int | None = None, selected: int | None = None
) -> list[Line]:
    inner = width - FRAME_WIDTH
    stored = tree.parameters is None
    notes = note_lines(tree.notes, inner) if height and not stored else []
    size = len(rows) if height is None else max(height - FRAME_HEIGHT - 1 - len(notes), 1)
    start = page_start(selected or 0, size, len(rows))

    bar_width = max(min(inner - 88, 16), inner - _WIDEST_NAMES - _SHAPE_WIDTH - _COUNT_WIDTH - 4) if inner >= 94 else 0
    names = max(inner - _SHAPE_WIDTH - _COUNT_WIDTH - 2 - (bar_width and bar_width + 2), 2)
    name_width, class_width = names * 3 // 5, names - names * 3 // 5

    def columns(kind: str, shape: str, count: str) -> str:
        return f" {left(kind, class_width)}{right(shape, _SHAPE_WIDTH)} {right(count, _COUNT_WIDTH)}"

    titles = columns("dtype", "shape", "values") if stored else columns("class", "shape", "parameters")
    body = [*notes, [Segment(left("name", name_width) + titles + "  share" * (bar_width > 0), palette.MUTED)]]
    for index, row in enumerate(rows[start : start + size], start):
        node = row.node
        guide, plain, muted = (
            (palette.CURSOR,) * 3 if index == selected else (palette.BORDER, palette.PLAIN, palette.MUTED)
        )
        marker = "▾ " if row.is_open else "▸ " if node.children else "· "
        name = text.visible(node.name) + (f" ×{len(node.children)}" if node.is_list else "")
        figures = columns(_kind(node), _shape(node), _count(node))
        # In a deep tree, the guides give way before the name does.
        indent = row.guide[-max(name_width - 12, 2) :]
        line = [
            Segment(indent, guide),
            Segment(marker, muted),
            Segment(left(name, name_width - len(indent) - 2), plain),
        ]
        line += [Segment(figures[: -_COUNT_WIDTH - 1], muted), Segment(figures[-_COUNT_WIDTH - 1 :], plain)]
        if bar_width:
            line.append(Segment("  " + _bar(node.size / (rows[0].node.size or 1), bar_width), palette.BAR))
        body.append(line)

    title = heading("stored tensors", "provisional" * bool(height)) if stored else heading("modules")
    footer = [Segment(text.visible(rows[selected].node.path), palette.MUTED)] if selected else None
    return frame(body, width, height, title, footer)


def node_panel(tree: Tree, node: Node, total: int, width: int, height: int) -> list[Line]:
    inner = width - FRAME_WIDTH
    noun = "values" if tree.parameters is None else "parameters"
    facts = {
        "path": node.path,
        "class": node.module and node.module.class_name,
        "settings": node.module and node.module.settings,
        "shape": node.tensor and text.shape(node.tensor.shape),
        "dtype": node.tensor and node.tensor.dtype,
        "tied to": node.twin,
        noun: f"{node.size:,} ({100 * node.size / total:.3g}% of all)" if node.size else None,
    }
    body: list[Line] = []
    for name, value in facts.items():
        for index, line in enumerate(wrap(value, inner - 12) if value else []):
            body.append([Segment(left(name if index == 0 else "", 12), palette.MUTED), *line])
    if node.children:
        body += [[], [Segment("contains", palette.MUTED)]]
    notes = note_lines(tree.notes, inner) if tree.parameters is None else []
    room = max(height - FRAME_HEIGHT - len(body) - len(notes) - 2, 0)
    for child in node.children[:room]:
        label = [Segment(text.visible(child.name)), Segment(f"  {_shape(child) or _kind(child)}", palette.MUTED)]
        body.append(spread(label, [Segment(f" {_count(child)}")], inner))
    if len(node.children) > room:
        body.append([Segment(f"and {len(node.children) - room:,} more", palette.MUTED)])
    return frame([*body, [], *notes], width, height, heading(text.visible(node.name)))


def _kind(node: Node) -> str:
    if node.module:
        return text.visible(node.module.class_name) if node.path else ""
    tensor = _main_tensor(node).tensor
    return tensor.dtype if tensor else ""


def _main_tensor(node: Node) -> Node:
    """The tensor that stands for a module such as Linear: its weight."""
    return next((child for child in node.children if child.name == "weight"), node)


def _shape(node: Node) -> str:
    tensor = _main_tensor(node).tensor
    return text.shape(tensor.shape) if tensor else ""


def _count(node: Node) -> str:
    if node.size:
        return f"{node.size:,}" if node.size < 10**10 else text.count(node.size)
    return "tied" if _main_tensor(node).twin else ""


def _bar(share: float, width: int) -> str:
    whole, half = divmod(round(share * width * 2), 2)
    return "━" * whole + "╸" * half
