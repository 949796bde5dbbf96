"""Predictions at many positions: a label for every token, or the fillers of every mask."""

from collections.abc import Callable
from functools import lru_cache

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from explorer.drawing import heatmap, palette, text
from explorer.drawing.bars import bar_chart, capacity
from explorer.drawing.lines import FRAME_HEIGHT, FRAME_WIDTH, Line, clip, frame, heading, left, note_lines, page_start
from explorer.drawing.strip import flow_of
from explorer.records.positions import Side
from explorer.records.prediction import Candidate, Distribution, Prediction

_ROOM_FOR_VERDICTS = 44
_NO_ENTITY = "O"


def _shown(record: Prediction, distribution: Distribution) -> tuple[Candidate, float]:
    """The likeliest label, and the probability that a token's bar has."""
    best = distribution.candidates[0]
    probability = best.probability or 0
    return best, 1 - probability if record.task == "replaced-token" and best.id == 0 else probability


def _stands_out(record: Prediction, best: Candidate) -> bool:
    return best.id == 1 if record.task == "replaced-token" else best.label != _NO_ENTITY


def label_shading(record: Prediction, colours: str | None) -> Callable[[int], Style]:
    """By the probability of being replaced, or of a label other than "outside any entity"."""

    def style_of(position: int) -> Style:
        if position >= len(record.positions):
            return palette.MUTED  # what is cut follows in the strip
        best, probability = _shown(record, record.positions[position])
        return heatmap.shade(
            probability if record.task == "replaced-token" or _stands_out(record, best) else 0, colours
        )

    return style_of


@lru_cache(maxsize=1)
def _side(record: Prediction) -> Side:
    return Side([distribution.label for distribution in record.positions], [])


@lru_cache(maxsize=1)
def labels_panel(
    record: Prediction, width: int, height: int | None, colours: str | None, cursor: int | None = None
) -> list[Line]:
    """The shaded text, unless the panel is low, and a bar for each token."""
    inner, count = width - FRAME_WIDTH, len(record.positions)
    above = note_lines(record.notes, inner, height) if height else []
    if palette.ramp(colours) and (height is None or height > 24):
        marked = range(0) if cursor is None else range(cursor, cursor + 1)
        above += [
            *flow_of(_side(record), inner).page(marked, height and height // 5, label_shading(record, colours)),
            [],
        ]
    room = height - FRAME_HEIGHT - len(above) - 1 if height else None
    size = count if room is None else capacity(room) if count <= capacity(room) else max(room - 2, 1)
    start = page_start(cursor or 0, size, count)
    page = record.positions[start : start + size]

    shown = [_shown(record, distribution) for distribution in page]
    token_width = min(max(14, *(cell_len(text.token(d.label)) for d in page)), max(inner // 5, 6))
    label_width = min(max(8, *(cell_len(text.visible(best.label)) for best, _ in shown)), max(inner // 4, 6))
    label_width *= record.task != "replaced-token" or inner >= _ROOM_FOR_VERDICTS
    rows = []
    for distribution, (best, probability) in zip(page, shown, strict=True):
        style = (
            palette.CHOSEN
            if distribution.position == cursor
            else palette.STRONG
            if _stands_out(record, best)
            else palette.MUTED
        )
        token, label = left(text.token(distribution.label), token_width), left(text.visible(best.label), label_width)
        rows.append([Segment(f"{distribution.position:>4}  {token} {label} {text.fraction(probability):>6}  ", style)])
    faint = [at for at, (best, _) in enumerate(shown) if best.label == _NO_ENTITY]
    selected = -1 if cursor is None else cursor - start
    before = [
        1 - best.intact if record.task == "replaced-token" and best.id == 0 else best.intact
        for best, _ in shown
        if best.intact is not None
    ]
    chart = bar_chart(rows, [value for _, value in shown], 1, inner, room, selected, before, faint)
    replaced = record.task == "replaced-token"
    header = (
        f"   #  {left('token', token_width)} {left('label', label_width)} {'p(replaced)' if replaced else ' prob.'}"
    )
    if before:
        header += "  ┃ with every head on"
    title = heading("which tokens were replaced?" if replaced else "each token's label", text.counted(count, "token"))
    legend = heatmap.legend(colours, width) if palette.ramp(colours) else None
    return frame([*above, [Segment(header, palette.MUTED)], *chart], width, height, title, legend)


@lru_cache(maxsize=1)
def masks_panel(record: Prediction, width: int, height: int, cursor: int) -> list[Line]:
    room = height - FRAME_HEIGHT
    each = min(max(room // len(record.positions) - 2, 2), len(record.positions[0].candidates))
    size = max((room + 1) // (each + 2), 1)
    near = sum((distribution.position or 0) <= cursor for distribution in record.positions) - 1
    start = page_start(max(near, 0), size, len(record.positions))
    body: list[Line] = []
    for distribution in record.positions[start : start + size]:
        style = palette.CHOSEN if distribution.position == cursor else palette.STRONG
        body.append([Segment(f"position {distribution.position}", style)])
        for candidate in distribution.candidates[:each]:
            figure = Segment(f"  {text.fraction(candidate.probability or 0):>6}  ", palette.MUTED)
            body.append([figure, Segment(clip(text.token(candidate.label), width))])
        body.append([])
    footer = [Segment("each is filled with the others masked", palette.MUTED)]
    return frame(body, width, height, heading(text.counted(len(record.positions), "mask")), footer)
