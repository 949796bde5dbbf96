"""One position's candidates, from the embedding to the last layer."""

from functools import lru_cache, reduce

from rich.segment import Segment

from explorer.analyses.lens.draw.grid import row_name, subject_of
from explorer.analyses.lens.question import Lens
from explorer.drawing import palette, text
from explorer.drawing.candidates import amount
from explorer.drawing.curves import Curve, Scale, line_chart, scale_over
from explorer.drawing.lines import FRAME_HEIGHT, FRAME_WIDTH, Line, beside, frame, heading, left, note_lines
from explorer.records.tasks import OVER_VOCABULARY

_PRINTED_CHARTS = 12
_LOWEST_STACKED = 6
_FEWEST_NATS = 0.01


@lru_cache(maxsize=1)
def lens_curves_panel(record: Lens, width: int, height: int | None = None, row: int | None = None) -> list[Line]:
    """The figures are those of `row`, by default the last."""
    inner, last = width - FRAME_WIDTH, len(record.layers) - 1
    at = last if row is None else min(row, last)
    above = [*(note_lines(record.notes, inner, height) if height else []), *_figures(record, at, inner)]
    room = height - FRAME_HEIGHT - len(above) if height else _PRINTED_CHARTS
    charts, ends = _charts(record), ("embed", str(last - 1))
    if height and room >= _LOWEST_STACKED * len(charts):
        lines = [line for chart in charts for line in line_chart(*chart, inner, room // len(charts), ends, row)]
    else:
        lines = reduce(beside, (line_chart(*chart, inner // len(charts), room, ends, row) for chart in charts))
    return frame([*above, *lines], width, height, heading("across the layers", subject_of(record)))


def _figures(record: Lens, row: int, width: int) -> list[Line]:
    name_width, layer = min(max(width - 24, 8), 24), record.layers[row]
    kind = "value" if record.task == "regression" else "prob."
    lines = [[Segment(f"{left(f'in {row_name(row)}', name_width + 2)} {kind:>9} {'rank':>8}", palette.MUTED)]]
    for index, track in enumerate(record.curves):
        name = text.token(track.label) if record.task in OVER_VOCABULARY else text.visible(track.label)
        figures = f" {amount(track.probability[row], track.logit[row]):>9} {track.rank[row]:>8,}"
        lines.append([Segment(f"● {left(name, name_width)}", palette.series(index)), Segment(figures)])
    if layer.entropy is not None:
        lines.append([Segment(f"entropy {layer.entropy:.3f} · divergence {layer.divergence:.3f}")])
    return lines


def _charts(record: Lens) -> list[tuple[Line, list[Curve], Scale]]:
    field = "logit" if record.task == "regression" else "probability"
    amounts, ranks = (
        [Curve(tuple(getattr(track, name)), palette.series(index)) for index, track in enumerate(record.curves)]
        for name in (field, "rank")
    )
    charts = [([Segment("value" if field == "logit" else field, palette.STRONG)], amounts, scale_over(amounts))]
    if (worst := max(rank or 1 for track in record.curves for rank in track.rank)) > len(record.curves):
        charts.append(([Segment("rank", palette.STRONG)], ranks, Scale(worst, 1, True, _whole)))
    if record.layers[-1].entropy is not None:
        nats = [
            Curve(tuple(layer.entropy for layer in record.layers), palette.PLAIN),
            Curve(tuple(layer.divergence for layer in record.layers), palette.MUTED),
        ]
        title = [Segment("entropy", palette.STRONG), Segment(" and divergence from the final answer", palette.MUTED)]
        charts.append((title, nats, Scale(_FEWEST_NATS, max(scale_over(nats).top, 1), logarithmic=True)))
    return charts


def _whole(value: float) -> str:
    return text.count(int(value))
