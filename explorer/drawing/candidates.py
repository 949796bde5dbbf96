"""Ranked candidates as bars, for every task."""

from functools import lru_cache

from rich.cells import cell_len
from rich.segment import Segment

from explorer.drawing import palette, text
from explorer.drawing.bars import bar_chart, capacity
from explorer.drawing.lines import FRAME_HEIGHT, FRAME_WIDTH, Line, clip, frame, heading, left, note_lines, page_start
from explorer.records.prediction import Candidate, Distribution, Prediction
from explorer.records.tasks import OVER_VOCABULARY, WRITING, Task

_SUBJECTS: dict[Task, tuple[str, str]] = {
    "text-classification": ("the text's class", "softmax over the labels"),
    "multi-label": ("the text's labels", "a sigmoid each, so they needn't add up"),
    "regression": ("the text's value", "the head's raw output"),
    "next-sentence": ("does the second text follow the first?", ""),
    "sentence-order": ("are the two texts in order?", ""),
    "question-answering": ("the answer", "p(start) × p(end)"),
}
_ROOM_FOR_BOTH, _ROOM_FOR_FIGURES, _ROOM_FOR_IDS = 46, 60, 72


def name_of(candidate: Candidate, task: Task) -> str:
    return text.token(candidate.label) if task in OVER_VOCABULARY else text.visible(candidate.label)


def amount(probability: float | None, logit: float | None) -> str:
    """A regression has only its raw output."""
    return f"{logit:.4f}" if probability is None else text.fraction(probability)


def standing(candidate: Candidate) -> str:
    return f"rank {candidate.rank:,}, probability {amount(candidate.probability, candidate.logit)}"


@lru_cache(maxsize=2)
def prediction_panel(
    record: Prediction,
    index: int,
    width: int,
    height: int | None = None,
    selected: int | None = None,
    more_notes: tuple[str, ...] = (),
    scale: float = 0,
) -> list[Line]:
    """The chart of `record.positions[index]`. Its axis goes at least to `scale`."""
    inner, distribution = width - FRAME_WIDTH, record.positions[index]
    candidates, best = distribution.candidates, distribution.candidates[0]
    notes = note_lines(more_notes + record.notes, inner, height) if height else []
    tracked = [_tracked(candidate, at) for at, candidate in enumerate(distribution.tracked)]
    if (intact := distribution.intact) and intact.probability is not None:
        change = f"{amount(intact.intact, None)}, and now {standing(intact)}"
        tracked.insert(
            0, [Segment(f"best before: {clip(name_of(intact, record.task), 20)} ", palette.STRONG), Segment(change)]
        )
    room = height - FRAME_HEIGHT - len(notes) - len(tracked) - 1 if height else None
    size = len(candidates) if room is None else capacity(room)
    start = page_start(selected or 0, size, len(candidates))
    shown = candidates[start : start + size]

    header, *rows = _table(record.task, distribution, shown, inner)
    lines = [
        [
            Segment(
                row,
                palette.CHOSEN
                if start + at == selected
                else palette.MUTED
                if shown[at].sampled == 0
                else palette.PLAIN,
            )
        ]
        for at, row in enumerate(rows)
    ]
    if best.probability is not None:
        own = [candidate.probability or 0 for candidate in shown]
        drawn = [candidate.sampled for candidate in shown if candidate.sampled is not None]
        largest = max(scale, best.probability, *(candidate.sampled or 0 for candidate in candidates))
        at = None if selected is None else selected - start
        marks = own if drawn else [candidate.intact for candidate in shown if candidate.intact is not None]
        lines = bar_chart(lines, drawn or own, max([largest, *marks]), inner, room, at, marks)
        if bool(marks) and not drawn:
            header += "┃ with every head on" if inner - len(header) > 20 else "┃ before"
        if drawn:
            header += "┃ before the settings" if inner - len(header) > 20 else "┃ before"
    body = [*notes, [Segment(header, palette.MUTED)], *lines, *tracked]
    return frame(
        body, width, height, _title(record.task, distribution), _footer(record.task, distribution, shown, inner - 2)
    )


def _table(task: Task, distribution: Distribution, shown: list[Candidate], width: int) -> list[str]:
    """The header, and a row for each candidate."""
    names, is_token, best = [name_of(candidate, task) for candidate in shown], task in OVER_VOCABULARY, shown[0]
    name_width = min(max(*map(cell_len, names), 14), max(width // 4 if is_token else width * 2 // 5, 10))
    digits = max(len(str(len(distribution.candidates))), 2)
    columns = {}
    if is_token and width >= _ROOM_FOR_IDS:
        columns["    id"] = [str(candidate.id) for candidate in shown]
    if best.span and width >= _ROOM_FOR_FIGURES:
        columns["   tokens"] = [f"{c.span[0]}–{c.span[1] - 1}" for c in shown if c.span]
    if best.probability is not None and width >= _ROOM_FOR_FIGURES:
        columns["    logit"] = [f"{candidate.logit:.3f}" for candidate in shown]
    if best.sampled is None or width >= _ROOM_FOR_BOTH:
        columns["     value" if best.probability is None else "  prob."] = [
            amount(c.probability, c.logit) for c in shown
        ]
    if best.intact is not None and width >= _ROOM_FOR_BOTH:
        columns["  before"] = [amount(None if c.probability is None else c.intact, c.intact) for c in shown]
    if best.sampled is not None:
        columns[" drawn"] = [text.fraction(c.sampled) if c.sampled else "cut" for c in shown]
    noun = "token" if is_token else "answer" if best.span else "label"
    rows = [f"{'#':>{digits}}  {left(noun, name_width)} {' '.join(columns)}   "]
    for at, candidate in enumerate(shown):
        figures = " ".join(f"{values[at]:>{len(title)}}" for title, values in columns.items())
        mark = "✓" if distribution.written and distribution.written.id == candidate.id else " "
        rows.append(f"{candidate.rank:>{digits}}  {left(names[at], name_width)} {figures} {mark} ")
    return rows


def _tracked(candidate: Candidate, index: int) -> Line:
    style = palette.series(index)
    return [
        Segment(f" ●  {clip(text.token(candidate.label), 20)}", style),
        Segment(f"  {amount(candidate.probability, candidate.logit)} · rank {candidate.rank:,}"),
    ]


def _title(task: Task, distribution: Distribution) -> Line:
    if distribution.position is None:
        return heading(*_SUBJECTS[task])
    label = clip(text.token(distribution.label), 20)
    subject = "next token after" if task in WRITING else "what stands at" if task == "fill-mask" else "the label of"
    return heading(f"{subject} {label}", f"position {distribution.position}")


def _footer(task: Task, distribution: Distribution, shown: list[Candidate], width: int) -> Line:
    summary = ""
    if written := distribution.written:
        summary = f"✓ the text has {clip(text.token(written.label), 20)}: {standing(written)}"
        if cell_len(summary) > width:
            summary = summary.replace("the text has ", "", 1).replace("probability ", "")
    elif task in OVER_VOCABULARY and shown[0].sampled is None:
        summary = f"probability shown: {text.fraction(sum(c.probability or 0 for c in shown))}"
    entropy = None if distribution.entropy is None else f"entropy {distribution.entropy:.3f} nats"
    facts = text.dotted(summary, entropy)
    return [Segment(facts if cell_len(facts) <= width else summary or facts, palette.MUTED)] if facts else []
