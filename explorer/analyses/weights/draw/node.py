"""One node of the tree in detail: what it is, and what its values or its run look like."""

import math
from functools import lru_cache

from rich.segment import Segment

from explorer.analyses.weights.draw.tree import count_of, kind_of, shape_of
from explorer.analyses.weights.question import Activity, TensorStatistics
from explorer.drawing import heatmap, palette, text
from explorer.drawing.bars import SCALE_WIDTH, column_chart
from explorer.drawing.lines import FRAME_HEIGHT, FRAME_WIDTH, Line, frame, heading, left, note_lines, spread, wrap
from explorer.drawing.outline import Node, outline_of
from explorer.records.model import TensorInfo, Tree

_LABEL_WIDTH = 12
_LOWEST_CHART, _TALLEST_CHART = 4, 10
_MOST_LISTED = 8


def tensor_resolution(width: int, height: int) -> tuple[int, int]:
    """The rows of a tensor's heatmap, and its columns, which are also the histogram's bins."""
    rest = height - FRAME_HEIGHT - 8
    lines = rest - min(max(rest // 2, _LOWEST_CHART), _TALLEST_CHART) - (2 if height > 24 else 0)
    return 2 * max(lines, 1), max(width - FRAME_WIDTH - SCALE_WIDTH, 1)


@lru_cache(maxsize=1)
def node_panel(
    tree: Tree,
    node: Node,
    found: Activity | TensorStatistics | str,
    token: str,
    width: int,
    height: int,
    colours: str | None,
) -> list[Line]:
    """`found` is what the worker found out about the node, or why there is nothing. `token` is the cursor's."""
    inner, room = width - FRAME_WIDTH, height - FRAME_HEIGHT
    gap: list[Line] = [[]] if height > 24 else []
    notes = tree.notes if tree.parameters is None else () if isinstance(found, str) else found.notes
    body = [*note_lines(notes, inner), *_facts(_what_it_is(tree, node), inner)]
    if isinstance(found, TensorStatistics):
        body += [*gap, *_values(found, inner, room - len(body) - len(gap), colours, gap)]
    else:
        body += [*gap, *_parameters(node, inner)] if any(child.tensor for child in node.children[:_MOST_LISTED]) else []
        if isinstance(found, Activity):
            body += [*gap, *_activity(found, token, inner, room - len(body) - len(gap), gap)]
        elif found:
            body += [*gap, *wrap(found, inner, palette.MUTED)]
    if node.children and not node.children[0].tensor and room - len(body) > 2:
        body += [*gap, *_contents(node, inner, room - len(body) - len(gap))]
    return frame(body, width, height, heading(text.visible(node.name), kind_of(node)))


def _facts(facts: dict[str, str | None], width: int) -> list[Line]:
    return [
        [Segment(left("" if index else name, _LABEL_WIDTH), palette.MUTED), *line]
        for name, value in facts.items()
        for index, line in enumerate(wrap(value, width - _LABEL_WIDTH) if value else [])
    ]


def _what_it_is(tree: Tree, node: Node) -> dict[str, str | None]:
    share = 100 * node.size / (outline_of(tree).root.size or 1)
    runs = max(other.runs for other in (node, *node.ancestors))
    return {
        "path": node.path,
        "settings": node.module.settings if node.module else None,
        "tensor": _storage(node.tensor) if node.tensor else None,
        "tied to": ", ".join(node.twins),
        "values" if tree.parameters is None else "parameters": f"{node.size:,} · {share:.3g}% of all"
        if node.size
        else "",
        "shared": f"runs {runs} times in a pass, with the same weights" if runs > 1 else "",
    }


def _storage(tensor: TensorInfo) -> str:
    size = None if tensor.bytes is None else text.byte_size(tensor.bytes)
    return text.dotted(text.shape(tensor.shape), tensor.dtype, tensor.device, size)


def _parameters(node: Node, width: int) -> list[Line]:
    tensors = [(child.name, child.tensor) for child in node.children[:_MOST_LISTED] if child.tensor]
    indent = max(_LABEL_WIDTH, *(len(name) + 1 for name, _ in tensors))
    return [
        [Segment(left(text.visible(name), min(indent, width // 2)), palette.MUTED), Segment(_storage(tensor))]
        for name, tensor in tensors
    ]


def _contents(node: Node, width: int, room: int) -> list[Line]:
    shown = node.children if len(node.children) < room else node.children[: room - 2]
    lines = [[Segment("contains", palette.ACCENT)]]
    for child in shown:
        name = [Segment(text.visible(child.name)), Segment(f"  {shape_of(child) or kind_of(child)}", palette.MUTED)]
        lines.append(spread(name, [Segment(f" {count_of(child)}")], width))
    rest = len(node.children) - len(shown)
    return lines + ([[Segment(f"and {rest:,} more", palette.MUTED)]] if rest > 0 else [])


def _activity(record: Activity, token: str, width: int, room: int, gap: list[Line]) -> list[Line]:
    if not record.calls:
        return wrap("The model didn't call this module itself in this run.", width, palette.MUTED)
    when = ([f"layer {record.layer}"] if record.layer is not None else []) + (
        [f"first of {record.calls} calls"] if record.calls > 1 else []
    )
    shapes = {
        "this run": ", ".join(when),
        "input": ", ".join(map(text.shape, record.input_shapes)) or "no tensor",
        "output": ", ".join(map(text.shape, record.output_shapes)) or "no tensor",
    }
    lines = _facts(dict(shapes), width)
    if record.norms is None:
        return lines
    units = "  ".join(f"{index}:{value:+.3g}" for index, value in record.units)
    firing = [*gap, _caption("largest units", f"at {token} · index:value"), *wrap(units, width)]
    norm = [*gap, _caption("norm by token", f"{float(record.norms[record.position]):.4g} at {token}")]
    height = min(room - len(lines) - len(firing) - len(norm), _TALLEST_CHART)
    if height >= _LOWEST_CHART:
        ends = "0", str(len(record.norms) - 1)
        norm += column_chart(record.norms.tolist(), width, height, ends, marked=record.position)
    return [*lines, *norm, *firing]


def _values(record: TensorStatistics, width: int, room: int, colours: str | None, gap: list[Line]) -> list[Line]:
    counts = f"{record.zeros:,} zero · {record.nans:,} NaN · {record.infinities:,} infinite"
    lines = _facts(
        {
            "range": f"{record.minimum:.4g} to {record.maximum:.4g}",
            "mean": f"{record.mean:.4g} · standard deviation {record.deviation:.4g}",
        },
        width,
    )
    broken = record.nans + record.infinities > 0
    lines.append(
        [Segment(left("counts", _LABEL_WIDTH), palette.MUTED), Segment(counts, palette.WARNING if broken else None)]
    )
    if math.isnan(record.mean):
        return lines

    largest = max(abs(record.minimum), abs(record.maximum))
    rows, columns = record.magnitudes.shape
    linear = (record.magnitudes / (largest or 1)) ** 2  # undoes the square root that suits attention
    halves = [0, 0] if rows == 1 else list(range(rows))
    cells = heatmap.paint(linear, halves, max((width - SCALE_WIDTH) // columns, 1), colours)
    picture = [
        *gap,
        [*_caption("largest |value|", ""), Segment("  "), *heatmap.legend(colours, width - 30, largest / 2, largest)],
    ]
    picture += [[Segment(" " * SCALE_WIDTH), *line] for line in cells]
    height = min(room - len(lines) - len(picture) - len(gap) - 1, _TALLEST_CHART)
    if record.minimum < record.maximum:
        ends = f"{record.minimum:.3g}", f"{record.maximum:.3g}"
        chart = column_chart(record.histogram.tolist(), width, max(height, 3), ends, logarithmic=True)
        lines += [*gap, _caption("histogram", "counts on a log scale"), *chart]
    return [*lines, *picture]


def _caption(name: str, detail: str) -> Line:
    return [Segment(name, palette.ACCENT), Segment(f"  {detail}" if detail else "", palette.MUTED)]
