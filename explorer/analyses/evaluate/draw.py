"""The rows as a table, and the figures over all of them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.segment import Segment

from explorer.analyses.evaluate.question import AskEvaluation
from explorer.analyses.evaluate.results import Evaluation, ScoredRow, Summary, in_order
from explorer.drawing import palette, text
from explorer.drawing.bars import column_chart
from explorer.drawing.canvas import Canvas, picture
from explorer.drawing.lines import (
    FRAME_HEIGHT,
    FRAME_WIDTH,
    Line,
    frame,
    heading,
    left,
    page_start,
    right,
    wrap,
)

_WORST_PRINTED = 10
_HISTOGRAM_HEIGHT = 7
_WIDEST_LABEL = 14
_MOST_MISTAKES = 6


class _Column(NamedTuple):
    title: str
    width: int
    spell: Callable[[ScoredRow], str]
    align: Callable[[str, int], str] = right


def headline(record: Evaluation) -> str:
    summary, facts = record.summary, []
    if summary.accuracy is not None:
        facts.append(f"accuracy {summary.accuracy:.2%}")
    if summary.loss is not None:
        facts.append(f"loss {summary.loss:.4f}")
    if summary.perplexity is not None:
        name = "pseudo-perplexity" if record.task == "fill-mask" else "perplexity"
        facts.append(f"{name} {summary.perplexity:{',.2f' if summary.perplexity < 1e7 else '.2e'}}")
    # Short texts run first, and their loss is higher.
    return ("so far, mostly short texts: " if record.is_partial and facts else "") + text.dotted(*facts)


def rows_panel(
    record: Evaluation,
    rows: Sequence[ScoredRow],
    title: Line,
    width: int,
    height: int | None = None,
    selected: int | None = None,
    above: Sequence[Line] = (),
    footer: Line | None = None,
) -> list[Line]:
    """The page that has the `selected` row, or without a `height` all."""
    columns = _columns(record, width - FRAME_WIDTH)
    room = len(rows) if height is None else max(height - FRAME_HEIGHT - len(above) - 1, 1)
    first = page_start(selected or 0, room, len(rows))
    lines = [[Segment("  ".join(one.align(one.title, one.width) for one in columns), palette.MUTED)]]
    for at, row in enumerate(rows[first : first + room], first):
        line = []
        for column in columns:
            is_mistake = row.is_wrong and column.title == "predicted"
            style = palette.CURSOR if at == selected else palette.NEGATIVE if is_mistake else palette.PLAIN
            gap = "" if column is columns[-1] else "  "
            line.append(Segment(column.align(column.spell(row), column.width) + gap, style))
        lines.append(line)
    return frame([*above, *lines], width, height, title, footer)


def _columns(record: Evaluation, width: int) -> list[_Column]:
    summary = record.summary
    columns = [_Column("row", max(len(f"{record.rows[-1].row}") if record.rows else 0, 3), lambda row: str(row.row))]
    if summary.loss is not None:
        columns.append(_Column("loss", 6, lambda row: "" if row.loss is None else f"{row.loss:.3f}"))
    if summary.perplexity is not None:
        columns.append(_Column("tokens", 6, lambda row: f"{row.tokens:,}"))
    else:
        names = summary.labels or [row.prediction or "" for row in record.rows[:1000]]
        size = min(max(map(len, [*names, "label"])), _WIDEST_LABEL)
        if summary.labels:
            columns.append(_Column("label", size, lambda row: text.visible(row.label or ""), left))
        columns.append(_Column("predicted", max(size + 2, 9), _prediction, left))
        columns.append(_Column("prob.", 6, lambda row: text.fraction(row.probability or 0)))
    room = max(width - sum(column.width + 2 for column in columns), 8)
    second = "pair" if record.columns.pair else "label" if record.task == "sequence-to-sequence" else None
    size = (room - 2) // 2 if second else room
    columns.append(
        _Column(text.visible(record.columns.text), size, lambda row: text.visible(row.text[: size * 2]), left)
    )
    if second and (name := getattr(record.columns, second)):
        rest = room - size - 2
        columns.append(
            _Column(text.visible(name), rest, lambda row: text.visible((getattr(row, second) or "")[: rest * 2]), left)
        )
    return columns


def _prediction(row: ScoredRow) -> str:
    return ("✗ " if row.is_wrong else "  ") + text.visible(row.prediction or "NaN")


def summary_panel(record: Evaluation, width: int, height: int | None, row: ScoredRow | None = None) -> list[Line]:
    """With the `row`'s bin marked. Of a `height`, the charts that don't fit are left out."""
    summary, inner = record.summary, width - FRAME_WIDTH
    lines = wrap(headline(record), inner, palette.CHOSEN) if headline(record) else []
    lines += wrap(_scope(record), inner, palette.MUTED)
    for part in (_confusion(summary, inner), _histogram(summary, inner, row), _calibration(summary)):
        if part and (height is None or len(lines) + len(part) + 1 <= height - FRAME_HEIGHT):
            lines += [[], *part]
    return frame(lines, width, height, heading("so far" if record.is_partial else "all rows"))


def _scope(record: Evaluation) -> str:
    summary, rows = record.summary, text.counted(record.summary.rows, "row")
    if summary.perplexity is not None:
        tokens = {"fill-mask": "tokens, each masked in turn,", "sequence-to-sequence": "target tokens"}
        return f"in nats, the mean over the {summary.tokens:,} {tokens.get(record.task, 'predicted tokens')} of {rows}"
    if summary.labelled is None or summary.confusion is None:
        return rows
    commonest = max(map(sum, summary.confusion)) / summary.labelled
    counted = rows if summary.labelled == summary.rows else f"the {summary.labelled:,} of {rows} that have a label"
    return f"over {counted}. Always guessing the commonest label would get {commonest:.1%}."


def _histogram(summary: Summary, width: int, row: ScoredRow | None) -> list[Line]:
    if (histogram := summary.histogram) is None:
        return []
    value, bins = getattr(row, histogram.of, None), len(histogram.counts)
    marked = min(int(value / histogram.end * bins), bins - 1) if value is not None and value <= histogram.end else None
    counts, ends = list(map(float, histogram.counts)), ("0", f"{histogram.end:.3g}")
    chart = column_chart(counts, width, _HISTOGRAM_HEIGHT, ends, marked, logarithmic=True)
    return [heading(f"rows by {histogram.of}", "log scale"), *chart]


def _confusion(summary: Summary, width: int) -> list[Line]:
    """The matrix where it fits, and otherwise the commonest mistakes."""
    if not summary.confusion or not summary.labels:
        return []
    names, counts = [text.visible(name) for name in summary.labels], summary.confusion
    margin = min(max(map(len, names)), _WIDEST_LABEL)
    size = min((width - margin) // len(names), margin + 2)
    if size <= max(len(f"{summary.rows:,}"), 4):
        return _mistakes(names, counts)
    lines = [[Segment(" " * margin + "".join(" " + right(name, size - 1) for name in names), palette.MUTED)]]
    for y, (name, row) in enumerate(zip(names, counts, strict=True)):
        styles = (palette.ACCENT if x == y else palette.NEGATIVE if n else palette.MUTED for x, n in enumerate(row))
        cells = (Segment(right(f"{count:,}", size), style) for count, style in zip(row, styles, strict=True))
        lines.append([Segment(left(name, margin), palette.MUTED), *cells])
    return [heading("confusion", "label ↓, predicted →"), *lines]


def _mistakes(names: list[str], counts: list[list[int]]) -> list[Line]:
    cells = [(count, y, x) for y, row in enumerate(counts) for x, count in enumerate(row) if count and x != y]
    lines = [
        [Segment(right(f"{count:,}", 7), palette.NEGATIVE), Segment(f"  {names[y]} → {names[x]}")]
        for count, y, x in sorted(cells, key=lambda cell: -cell[0])[:_MOST_MISTAKES]
    ]
    return [heading("commonest mistakes", "label → predicted"), *lines] if lines else []


def _calibration(summary: Summary) -> list[Line]:
    if not summary.calibration:
        return []
    lines = [
        [Segment(f"{one.start:.1f}–{one.start + 0.1:.1f} {one.rows:>9,} {one.probability:>10.3f} {one.accuracy:>9.3f}")]
        for one in summary.calibration
    ]
    titles = Segment(f"{'prob.':7} {'rows':>9} {'mean prob.':>10} {'accuracy':>9}", palette.MUTED)
    return [heading("calibration", f"expected error {summary.calibration_error:.3f}"), [titles], *lines]


@picture.register
def evaluation(question: AskEvaluation, canvas: Canvas) -> list[Line]:
    record = canvas.ask(question, Evaluation)
    worst = in_order(record.rows, "worst")[:_WORST_PRINTED]
    title = heading("the least certain rows" if record.summary.loss is None else "the worst rows")
    return [*summary_panel(record, canvas.width, None), *rows_panel(record, worst, title, canvas.width)]
