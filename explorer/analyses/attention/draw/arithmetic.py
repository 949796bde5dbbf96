"""One query's way through one head, step by step, with the real numbers."""

import math
from functools import lru_cache
from itertools import chain

from rich.segment import Segment
from rich.style import Style

from explorer.analyses.attention.draw.links import ranking, sink_remark
from explorer.analyses.attention.draw.naming import brief
from explorer.analyses.attention.results import Arithmetic, Step
from explorer.drawing import palette, text
from explorer.drawing.lines import (
    FRAME_HEIGHT,
    FRAME_WIDTH,
    Line,
    fit,
    frame,
    heading,
    left,
    note_lines,
    page_start,
    right,
)
from explorer.records.base import Array

_NUMBER = 8
_NAME = 23
_PRINTED_KEYS = 12
_SPACED_FROM = 22
_MOST_FIGURES = 10
_UNSCALED = "not scaled, unless within q or k"


@lru_cache(maxsize=1)
def arithmetic_panel(record: Arithmetic, width: int, height: int | None, colours: str | None) -> list[Line]:
    inner, weights = width - FRAME_WIDTH, record.steps[-1].values
    query, key = (
        f"{brief(record.query_label)} {record.position}",
        f"{brief(record.key_labels[record.key])} {record.key}",
    )
    keys, size, value_size = len(weights), len(record.query_vector), len(record.output)
    product, weight = record.query_vector * record.key_vector, float(weights[record.key])

    pair = _Vectors(product, inner, colours)
    first = [
        pair.heading(1, "query and key", f"q [{size}] × k [{size}] → [{size}]"),
        pair.line("q", query, record.query_vector),
        pair.line("k", key, record.key_vector),
        pair.line("q × k", f"Σ = {_number(product.sum())}", product),
    ]
    mixed, scale = _Vectors(record.output, inner, colours), _largest(record.value_vector)
    last = [
        mixed.heading(3, "output", f"w [{keys:,}] · V [{keys:,}×{value_size}] → [{value_size}]"),
        mixed.line("v", key, record.value_vector, scale),
        mixed.line("w × v", f"w = {text.fraction(weight)}", weight * record.value_vector, scale),
        mixed.line("Σ w × v", "all keys", record.output),
    ]
    notes = note_lines(record.notes, inner, height) if height else []
    room = height - FRAME_HEIGHT - len(notes) - len(first) - len(last) - 1 if height else _PRINTED_KEYS + 3
    roomy = room >= _PRINTED_KEYS
    gap: list[Line] = [[]] if roomy else []
    shapes = [_heading(2, "scores to weights", f"q [{size}] · Kᵀ [{size}×{keys:,}] → [{keys:,}]")] if roomy else []
    table = _table(record, inner, max(room - (3 if roomy else 0), 1), roomy)

    unscaled = all(step.operation != "scale" for step in record.steps)
    hidden = int(record.masked.sum())
    remarks = text.dotted(f"{hidden:,} of {keys:,} keys masked", sink_remark(weights), _UNSCALED if unscaled else "")
    title = heading(text.dotted(record.kind, f"head {record.layer}.{record.head}"), f"the arithmetic for {query}")
    body = [*notes, *first, *gap, *shapes, *table, *gap, *last]
    return frame(body, width, height, title, [Segment(remarks, palette.MUTED)])


class _Vectors:
    """Lines for vectors of one width: a colour for each element, then in figures those where `leading` is largest."""

    def __init__(self, leading: Array, width: int, colours: str | None) -> None:
        room = max(width - _NAME - _NUMBER, 0)
        self._cells = min(len(leading), max(room - 3 * _NUMBER, room // 3))
        self._cell_width = 2 if 2 * self._cells + 5 * _NUMBER <= room else 1
        self._indent = _NAME + self._cells * self._cell_width + _NUMBER
        self._listed = (
            (-abs(leading))
            .argsort(kind="stable")[: min(max((width - self._indent) // _NUMBER, 0), _MOST_FIGURES)]
            .tolist()
        )
        self._is_cut, self._has_ramp = self._cells < len(leading), palette.ramp(colours) is not None

    def heading(self, number: int, name: str, shapes: str) -> Line:
        numbers = "".join(right(f"[{index}]", _NUMBER) for index in self._listed)
        return [*fit(_heading(number, name, shapes), self._indent), Segment(numbers, palette.MUTED)]

    def line(self, name: str, detail: str, values: Array, scale: float | None = None) -> Line:
        scale = scale or _largest(values) or 1
        colours = Segment.simplify(self._cell(value / scale) for value in values[: self._cells].tolist())
        return [
            Segment(f"  {name:<8}", palette.STRONG),
            Segment(left(detail, _NAME - 11) + " "),
            *colours,
            Segment(left(f"{'…' if self._is_cut else ' '}±{scale:.3g}", _NUMBER), palette.MUTED),
            Segment("".join(right(_number(values[index]), _NUMBER) for index in self._listed)),
        ]

    def _cell(self, share: float) -> Segment:
        if not math.isfinite(share):
            return Segment("!" * self._cell_width, palette.WARNING)
        if not self._has_ramp:
            return Segment("=-·+#"[round((share + 1) * 2)] * self._cell_width)
        colour = palette.SIGNED[round((share + 1) / 2 * (len(palette.SIGNED) - 1))]
        return Segment("▆" * self._cell_width, Style(color=colour))


def _table(record: Arithmetic, width: int, rows: int, roomy: bool) -> list[Line]:
    """A row for each key, strongest first, and a column for each step."""
    weights = record.steps[-1].values
    keys = ranking(weights, record.masked) + record.masked.nonzero()[0].tolist()
    gap: list[Line] = [[]] if rows >= _SPACED_FROM else []
    rows //= len(gap) + 1
    start = page_start(keys.index(record.key), rows, len(keys))
    digits, columns = len(str(len(keys) - 1)), len(record.steps) + 1
    size = max(min((width - 16) // columns, 12), 1)
    name_width = min(width - size * columns, _NAME)
    bar_width = min(width - name_width - size * columns - 2, 40)

    def row(key: int) -> Line:
        scores = (_number(step.values[key]) for step in record.steps[:-1])
        figures = (*scores, text.fraction(weights[key]), _number(weights[key] * record.value_norms[key]))
        name = f"{right(text.token(record.key_labels[key]), name_width - digits - 1)} {key:>{digits}}"
        style = palette.CHOSEN if key == record.key else palette.MUTED if record.masked[key] else palette.PLAIN
        bar = "▇" * round(weights[key] * bar_width) if math.isfinite(weights[key]) and bar_width >= 6 else ""
        return [
            Segment(name + "".join(right(figure, size) for figure in figures), style),
            *([Segment(f"  {bar}", palette.ACCENT if key == record.key else palette.BAR)] if bar else []),
        ]

    corner = [Segment(right("key", name_width), palette.MUTED)] if roomy else _heading(2, "weights", f"[{len(keys):,}]")
    titles = "".join(right(title, size) for title in (*map(_title, record.steps), "‖w × v‖"))
    if bar_width >= 6:
        titles += "  weight"
    return [
        [*fit(corner, name_width), Segment(titles, palette.MUTED)],
        *chain(*([*gap, row(key)] for key in keys[start : start + rows])),
    ]


def _heading(number: int, name: str, shapes: str) -> Line:
    return [Segment(f"{number} {name}", palette.ACCENT), Segment(f"  {shapes}", palette.MUTED)]


def _title(step: Step) -> str:
    constant = step.constant or 0
    return {
        "product": "q·k",
        "scale": f"× {constant:.4g}",
        "bias": "+ bias",
        "cap": f"cap ±{constant:.3g}",
        "shift": f"shift {constant:+.2g}",
        "other": "then",
        "mask": "mask",
        "softmax": "softmax",
    }[step.operation]


def _number(value: float) -> str:
    if value == -math.inf:
        return "−∞"
    return f"{value:.{3 if abs(value) < 100 else 1 if abs(value) < 10_000 else 0}f}"


def _largest(values: Array) -> float:
    return max((abs(value) for value in values.tolist() if math.isfinite(value)), default=0)
