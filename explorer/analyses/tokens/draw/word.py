"""What the subword model does inside one word, a step at a time."""

from functools import lru_cache

from rich.segment import Segment

from explorer.drawing import palette, text
from explorer.drawing.flow import Flow
from explorer.drawing.lines import (
    FRAME_HEIGHT,
    FRAME_WIDTH,
    Line,
    clip,
    frame,
    heading,
    left,
    note_lines,
    page_start,
    wrap,
)
from explorer.records.token_steps import InsideWord, Word

_RULES = {
    "BPE": "Starts from single symbols, and joins the pair with the lowest rank until no pair has one.",
    "WordPiece": "Takes the longest start that is in the vocabulary, then does the same with the rest.",
    "Unigram": "Of all ways to split the word, takes the one whose log probabilities have the largest sum.",
}


def count_steps(record: InsideWord) -> int:
    word = record.word
    return len(word.merges or ()) + 1 if word.symbols else len(word.tries or word.scores or ())


@lru_cache(maxsize=1)
def word_panel(record: InsideWord, width: int, height: int | None = None, step: int | None = None) -> list[Line]:
    """Shows the word as it stands after `step`, above the list of all steps."""
    inner, word, total = width - FRAME_WIDTH, record.word, count_steps(record)
    body = wrap(_RULES.get(record.model, ""), inner, palette.MUTED) if total else []
    body += note_lines([word.remark] if word.remark else [], inner)
    parts, marked = _state(record, step) if total and step is not None else (record.labels, None)
    flow = Flow([text.token(part) for part in parts], lambda _: palette.STRONG, inner, gap="  ")
    body += [[], *flow.page(range(0) if marked is None else range(marked, marked + 1), height and 2), []]

    size = total if height is None else max(height - FRAME_HEIGHT - len(body), 1)
    start = page_start(step or 0, size, total)
    rows = _rows(record, range(start, min(start + size, total)), max(min((inner - 24) // 3, 20), 4))
    for index, row in enumerate(rows, start):
        later = step is not None and index > step
        body.append([Segment(row, palette.CHOSEN if index == step else palette.MUTED if later else palette.PLAIN)])
    footer = (
        [Segment(f"step {step + 1} of {total} · ↓ forwards, ↑ backwards", palette.MUTED)]
        if total and step is not None
        else None
    )
    return frame(body, width, height, heading(f"inside {clip(text.token(word.text), 30)}", record.model), footer)


def _state(record: InsideWord, step: int) -> tuple[list[str], int | None]:
    """The word's parts after a step, and which of them the step made."""
    word = record.word
    if word.symbols:
        parts, merges = dict(enumerate(word.symbols)), (word.merges or [])[:step]
        for merge in merges:
            parts[merge.start] = merge.label
            del parts[merge.joint]
        return list(parts.values()), list(parts).index(merges[-1].start) if merges else None
    if word.tries:
        done = [attempt.piece for attempt in word.tries[:step] if attempt.found]
        # Each round begins by trying all that is left.
        begun = max((at + 1 for at, attempt in enumerate(word.tries[:step]) if attempt.found), default=0)
        rest = word.tries[begun].piece[len(word.tries[step].piece) :]
        return [*done, word.tries[step].piece, *([rest] if rest else [])], len(done)
    return record.labels, step


def _rows(record: InsideWord, steps: range, column: int) -> list[str]:
    word = record.word
    if word.symbols:
        return _merge_rows(word, column)[steps.start : steps.stop]
    if word.tries:
        verdicts = {True: "✓ in the vocabulary", False: "✗ not in it"}
        return [
            f"  {left(text.token(t.piece), 2 * column)} {verdicts[t.found]}"
            for t in word.tries[steps.start : steps.stop]
        ]
    rows, total = [], 0.0
    for label, score in zip(record.labels, word.scores or [], strict=False):
        total += score or 0
        figures = "has no score of its own" if score is None else f"log p {score:8.3f}   sum {total:8.3f}"
        rows.append(f"  {left(text.token(label), column)} {figures}")
    return rows[steps.start : steps.stop]


def _merge_rows(word: Word, column: int) -> list[str]:
    parts = dict(enumerate(word.symbols or []))
    rows = [f"  start with {text.counted(len(parts), 'symbol')}"]
    for merge in word.merges or []:
        pair = f"{text.token(parts[merge.start])} + {text.token(parts[merge.joint])}"
        parts[merge.start] = merge.label
        rows.append(f"  rank {merge.rank:>7,}   {left(pair, 2 * column)} → {text.token(merge.label)}")
    return rows
