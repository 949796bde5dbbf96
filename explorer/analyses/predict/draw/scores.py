"""A text shaded by surprisal, with a curve along it."""

from functools import lru_cache

from rich.segment import Segment
from rich.style import Style

from explorer.drawing import heatmap, palette, text
from explorer.drawing.curves import PROBABILITY_IN_POWERS, Curve, line_chart, scale_over
from explorer.drawing.lines import (
    FRAME_HEIGHT,
    FRAME_WIDTH,
    Line,
    aired,
    clip,
    frame,
    heading,
    left,
    note_lines,
    right,
    wrap,
)
from explorer.drawing.strip import flow_of
from explorer.records.scores import Scores

_BRIGHTEST_NATS = 12
_ROOM_FOR_TWO_CHARTS = 16
_PRINTED_CHART = 10
_PRINTED_TOKENS = 40


def scores_panel(
    record: Scores, width: int, height: int | None, colours: str | None, cursor: int | None = None
) -> list[Line]:
    inner = width - FRAME_WIDTH
    above = [*(note_lines(record.notes, inner, height) if height else []), *_totals(record, inner)]
    encodings = [] if cursor is None else _encodings(record, cursor)
    flow = flow_of(record.tokens, inner)
    room = height - FRAME_HEIGHT - len(above) - len(encodings) if height else None
    charts = 1 + bool(record.tracked and (room is None or room >= _ROOM_FOR_TWO_CHARTS))
    chart_height = _PRINTED_CHART if room is None else min(max(room - 2 * flow.height - 1, room // 2) // charts, 14)
    text_room = None if room is None else max(room - charts * chart_height - 1, 1)

    def shade(position: int) -> Style:
        value = record.surprisal[position] if position < len(record.surprisal) else None
        style = palette.MUTED if value is None else heatmap.shade((value / _BRIGHTEST_NATS) ** 2, colours)
        return style + palette.UNDERLINED if record.reply and position in range(*record.reply.span) else style

    lines = flow.page(range(0) if cursor is None else range(cursor, cursor + 1), text_room, shade)
    lines = [*(aired(lines, text_room) if text_room else lines), []]
    body = [*above, *lines, *encodings, *_charts(record, inner, chart_height, cursor)[: charts * chart_height]]
    legend = heatmap.legend(colours, width, _BRIGHTEST_NATS / 2, _BRIGHTEST_NATS) if palette.ramp(colours) else []
    legend = legend and [*legend, Segment(" nats", palette.MUTED)]
    title = heading("surprisal", "how unexpected each token was, in nats")
    return frame(body, width, height, title, legend)


def scores_table(record: Scores, width: int) -> list[Line]:
    """For print, where no cursor can give the figures: the most surprising tokens, in the text's order."""
    scored = sorted(range(1, len(record.surprisal)), key=lambda at: -(record.surprisal[at] or 0))[:_PRINTED_TOKENS]
    names = "".join(f"  {right(text.token(track.label), 18)}" for track in record.tracked)
    lines = [[Segment(f"    #  {left('token', 20)} surprisal      rank  entropy{names}", palette.MUTED)]]
    for at in sorted(scored):
        figures = f"{record.surprisal[at]:>9.4f} {record.rank[at]:>9,} {record.entropy[at]:>8.4f}"
        tracked = (f"{text.fraction(track.probability[at] or 0)} #{track.rank[at]:,}" for track in record.tracked)
        lines.append(
            [
                Segment(f"{at:>5}  {left(text.token(record.tokens.labels[at]), 20)} {figures}"),
                *(Segment(f"{part:>20}") for part in tracked),
            ]
        )
    title = "each token" if len(scored) == len(record.ids) - 1 else f"the {len(scored)} most surprising tokens"
    return frame(lines, width, None, heading(title))


def _totals(record: Scores, width: int) -> list[Line]:
    if record.loss is None or record.perplexity is None:
        return [[Segment(f"{len(record.surprisal):,} of {len(record.ids):,} tokens scored…", palette.WARNING)]]
    lines = wrap(_loss(record.loss, record.perplexity, len(record.ids) - 1), width, palette.STRONG)
    if reply := record.reply:
        lines += wrap(
            f"the underlined part: {_loss(reply.loss, reply.perplexity, reply.span[1] - reply.span[0])}", width
        )
    return lines


def _loss(loss: float, perplexity: float, tokens: int) -> str:
    figure = f"{perplexity:,.2f}" if perplexity < 1e6 else f"{perplexity:.3g}"
    return f"loss {loss:.4f} · perplexity {figure} · {text.counted(tokens, 'token')}"


def _encodings(record: Scores, cursor: int) -> list[Line]:
    label = Segment(clip(text.token(record.tokens.labels[cursor]), 20), palette.CHOSEN)
    if not 0 < cursor < len(record.surprisal):
        reason = "isn't scored yet" if cursor else "comes first, so nothing predicts it"
        return [[label, Segment(f"  {reason}", palette.MUTED)], *[[]] * len(record.tracked)]
    surprisal, rank, entropy = record.surprisal[cursor], record.rank[cursor], record.entropy[cursor]
    lines = [[label, Segment(f"  surprisal {surprisal:.4f} · rank {rank:,} · entropy {entropy:.4f}")]]
    for index, track in enumerate(record.tracked):
        name = Segment(f"● {clip(text.token(track.label), 20)}", palette.series(index))
        figures = f"rank {track.rank[cursor]:,}, probability {text.fraction(track.probability[cursor] or 0)}"
        lines.append([name, Segment(f"  in its place: {figures}")])
    return lines


def _charts(record: Scores, width: int, height: int, cursor: int | None) -> list[Line]:
    if height < 3:
        return []
    (own, tracked), ends = _curves(record), ("token 0", f"{len(record.ids) - 1:,}")
    title = [Segment("surprisal", palette.ACCENT), Segment(" and entropy", palette.MUTED)]
    lines = line_chart(title, own, scale_over(own), width, height, ends, cursor)
    if tracked:
        title = [Segment("probability of", palette.MUTED)]
        title += [Segment(f" {text.token(t.label)}", c.style) for t, c in zip(record.tracked, tracked, strict=True)]
        lines += line_chart(title, tracked, PROBABILITY_IN_POWERS, width, height, ends, cursor)
    return lines


@lru_cache(maxsize=1)
def _curves(record: Scores) -> tuple[list[Curve], list[Curve]]:
    rest = [None] * (len(record.ids) - len(record.surprisal))
    own = [Curve((*record.surprisal, *rest), palette.ACCENT), Curve((*record.entropy, *rest), palette.MUTED)]
    return own, [Curve((*track.probability, *rest), palette.series(at)) for at, track in enumerate(record.tracked)]
