"""Continuations ranked against each other."""

from functools import lru_cache

from rich.segment import Segment

from explorer.analyses.predict.question import Endings
from explorer.drawing import palette, text
from explorer.drawing.bars import bar_chart
from explorer.drawing.lines import FRAME_WIDTH, Line, frame, heading, left, note_lines, wrap


@lru_cache(maxsize=1)
def endings_panel(record: Endings, width: int, height: int | None = None) -> list[Line]:
    inner = width - FRAME_WIDTH
    name_width = min(max(inner // 3, 10), 48)
    header = f" #  {left('ending', name_width)} tokens   log p  per token   share"
    rows, details = [], []
    for rank, ending in enumerate(record.endings, start=1):
        figures = f"{len(ending.tokens):>6} {ending.log_probability:>7.3f} {ending.mean_log_probability:>10.3f}"
        name = left(text.token(ending.text), name_width)
        rows.append([Segment(f"{rank:>2}  {name} {figures}  {text.fraction(ending.share):>6}  ")])
        tokens = "   ".join(f"{text.token(t.label)} {text.fraction(t.probability or 0)}" for t in ending.tokens)
        details += [
            [Segment(f"{rank:>2}  " if y == 0 else "    ", palette.MUTED), *line]
            for y, line in enumerate(wrap(tokens, inner - 4))
        ]
    chart = bar_chart(rows, [ending.share for ending in record.endings], 1, inner, None, 0)
    notes = note_lines(record.notes, inner, height) if height else []
    body = [
        *notes,
        [Segment(header, palette.MUTED)],
        *chart,
        [Segment("each token's probability", palette.MUTED)],
        *details,
    ]
    return frame(
        body,
        width,
        height,
        heading("which ending is likelier?"),
        [Segment("share: among these endings alone", palette.MUTED)],
    )
