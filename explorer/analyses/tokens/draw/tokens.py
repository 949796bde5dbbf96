"""The steps from a text to its ids, one under the other, with one token traced through them."""

from rich.segment import Segment

from explorer.analyses.tokens.draw.steps import Step, steps_of
from explorer.drawing import palette, text
from explorer.drawing.lines import FRAME_HEIGHT, FRAME_WIDTH, Line, frame, heading, index_among, left, note_lines
from explorer.records.token_steps import Tokens
from explorer.records.tokens import Counts

_NAME_WIDTH = 16


def steps_panel(record: Tokens, width: int, height: int | None = None, position: int | None = None) -> list[Line]:
    """In a low panel the rows that say the same for every token go first, and then the lines of explanation."""
    inner = width - FRAME_WIDTH
    index = index_among(position, record.first, len(record.tokens))
    notes = note_lines(record.notes, inner)[: height // 4] if height else []
    room = height - FRAME_HEIGHT - len(notes) if height else None
    steps = steps_of(record, inner)
    if room is not None and room < 2 * len(steps):
        steps = [step for step in steps if not step.dispensable]
    titled = room is None or room >= 2 * len(steps)
    steps = steps if titled else steps_of(record, inner - _NAME_WIDTH)
    spaced = room is None or room >= 3 * len(steps)
    heights = _share(room and room - len(steps) * (titled + spaced) + spaced, [step.flow.height for step in steps])

    body = notes
    for number, (step, lines) in enumerate(zip(steps, heights, strict=True)):
        name = Segment(left(step.name, _NAME_WIDTH), palette.ACCENT)
        page = step.flow.page(range(0) if index is None else _marked(record, step, index), lines)
        if spaced and number > 0:
            body.append([])
        if titled:
            body += [[name, Segment(step.meaning, palette.MUTED)], *page]
        else:
            body += [[Segment(" " * _NAME_WIDTH) if at else name, *line] for at, line in enumerate(page)]
    footer = None if index is None else [Segment(_account(record, index), palette.MUTED)]
    title = (
        heading("provisional", describe_counts(record.counts))
        if record.provisional
        else heading(describe_counts(record.counts))
    )
    return frame(body, width, height, title, footer)


def describe_counts(counts: Counts) -> str:
    parts = [text.counted(counts.characters, "character")]
    parts += [] if counts.words is None else [text.counted(counts.words, "word")]
    parts += [text.counted(counts.tokens, "token"), f"{counts.unknown:,} unknown"]
    if counts.limit:
        share = 100 * counts.tokens / counts.limit
        parts.append(f"{share:,.0f}% of context" if share >= 10 else f"{share:.2g}% of context")
    return " · ".join(parts)


def _marked(record: Tokens, step: Step, index: int) -> range:
    """A token that the template added is in no earlier step. Those turn to its neighbour, and mark nothing."""
    if span := range(*step.span_of(index)):
        return span
    before = next((at for at in range(index, -1, -1) if not record.tokens[at].added), index)
    start, _ = step.span_of(before)
    return range(start, start)


def _share(room: int | None, wishes: list[int]) -> list[int]:
    """Lines for each step: what it needs, up to an equal share."""
    if room is None:
        return wishes
    cap = max((cap for cap in range(1, room + 1) if sum(min(wish, cap) for wish in wishes) <= room), default=1)
    return [min(wish, cap) for wish in wishes]


def _account(record: Tokens, index: int) -> str:
    token = record.tokens[index]
    spelled = f" is {text.token(token.piece)} in the vocabulary" if token.piece != token.label else ""
    origin = "added" if token.added else f"characters {token.start}–{token.end}" if record.pipeline else ""
    parts = (f"token {record.first + index}", f"id {token.id}", text.token(token.label) + spelled, origin)
    return text.dotted(*parts, "not run" if token.left_out else "")
