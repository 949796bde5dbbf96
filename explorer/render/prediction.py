"""The likeliest tokens at a position, as ranked bars."""

from functools import lru_cache

from rich.cells import cell_len
from rich.segment import Segment

from explorer.records.prediction import Candidate, Distribution, Prediction
from explorer.render import palette, text
from explorer.render.bars import bar_chart, capacity
from explorer.render.lines import FRAME_HEIGHT, FRAME_WIDTH, Line, clip, frame, heading, left, note_lines, page_start


@lru_cache(maxsize=1)
def prediction_panel(
    record: Prediction, index: int, width: int, height: int | None = None, selected: int | None = None
) -> list[Line]:
    """The chart of `record.positions[index]`."""
    inner, distribution = width - FRAME_WIDTH, record.positions[index]
    candidates = distribution.candidates
    notes = note_lines(record.notes, inner) if height else []
    room = height - FRAME_HEIGHT - len(notes) - 1 if height else None
    size = len(candidates) if room is None else capacity(room)
    start = page_start(selected or 0, size, len(candidates))
    shown = candidates[start : start + size]

    longest = max(cell_len(text.token(candidate.label)) for candidate in shown)
    label_width = min(max(longest, 14), max(inner // 4, 6))
    digits = max(len(str(len(candidates))), 2)
    header = f"{'#':>{digits}}  {left('token', label_width)} {'id':>6} {'logit':>9}  {'prob.':>6}"
    rows = [
        _row(candidate, digits, label_width, start + at == selected, distribution.written)
        for at, candidate in enumerate(shown)
    ]
    values = [candidate.probability for candidate in shown]
    chart = bar_chart(
        rows, values, candidates[0].probability, inner, room, None if selected is None else selected - start
    )

    label = clip(text.token(distribution.label), 20)
    subject = f"next token after {label}" if record.task == "next-token" else f"what stands at {label}"
    title = heading(subject, f"position {distribution.position}")
    return frame([*notes, [Segment(header, palette.MUTED)], *chart], width, height, title, _footer(distribution, shown))


def _row(candidate: Candidate, digits: int, label_width: int, selected: bool, written: Candidate | None) -> Line:
    mark = "✓" if written and written.id == candidate.id else " "
    figures = f"{candidate.id:>6} {candidate.logit:>9.3f}  {text.fraction(candidate.probability):>6}"
    row = f"{candidate.rank:>{digits}}  {left(text.token(candidate.label), label_width)} {figures} {mark} "
    return [Segment(row, palette.CHOSEN if selected else palette.PLAIN)]


def _footer(distribution: Distribution, shown: list[Candidate]) -> Line:
    if written := distribution.written:
        label = clip(text.token(written.label), 20)
        summary = f"✓ the text has {label}: rank {written.rank:,}, probability {text.fraction(written.probability)}"
    else:
        summary = f"probability shown: {text.fraction(sum(c.probability for c in shown))}"
    return [Segment(summary, palette.MUTED)]
