"""The steps from a text to its ids, one under the other, with one token traced through them."""

from collections.abc import Callable, Container
from functools import lru_cache
from typing import NamedTuple

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from explorer.records.tokens import Counts, Span, Tokens
from explorer.render import palette, text
from explorer.render.flow import Flow
from explorer.render.lines import FRAME_HEIGHT, FRAME_WIDTH, Line, centre, frame, heading, left, note_lines

_NAME_WIDTH = 16


class _Step(NamedTuple):
    name: str
    meaning: str
    """What the step does, and what came of it."""
    flow: Flow
    span_of: Callable[[int], Span]
    """The items that correspond to one of the record's tokens."""
    dispensable: bool = False


def steps_panel(record: Tokens, width: int, height: int | None = None, position: int | None = None) -> list[Line]:
    """In a low panel the rows that say the same for every token go first, and then the lines of explanation."""
    inner = width - FRAME_WIDTH
    index = (
        None if position is None or not 0 <= position - record.first < len(record.tokens) else position - record.first
    )
    notes = note_lines(record.notes, inner)[: height // 4] if height else []
    room = height - FRAME_HEIGHT - len(notes) if height else None
    steps = _steps(record, inner)
    if room is not None and room < 2 * len(steps):
        steps = [step for step in steps if not step.dispensable]
    titled = room is None or room >= 2 * len(steps)
    steps = steps if titled else _steps(record, inner - _NAME_WIDTH)
    spaced = room is None or room >= 3 * len(steps)
    heights = _share(room and room - len(steps) * (titled + spaced) + spaced, [step.flow.height for step in steps])

    body = notes
    for number, (step, lines) in enumerate(zip(steps, heights, strict=True)):
        name = Segment(left(step.name, _NAME_WIDTH), palette.ACCENT)
        page = step.flow.page(range(0) if index is None else _marked(record, step, index), lines)
        body += [[]] * (spaced and number > 0)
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


def token_style(record: Tokens, index: int) -> Style:
    token = record.tokens[index]
    return palette.LEFT_OUT if is_cut(record, index) else palette.WARNING if token.unknown else palette.PLAIN


def is_cut(record: Tokens, index: int) -> bool:
    """A record of only what fits has fewer tokens than its positions span, and none of them is cut."""
    if record.cut is None or len(record.tokens) == record.counts.tokens - record.cut.tokens:
        return False
    return any(start <= record.first + index < end for start, end in record.cut.spans)


def _marked(record: Tokens, step: _Step, index: int) -> range:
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
    return " · ".join(filter(None, (*parts, "not run" * is_cut(record, index))))


def _characters(string: str, changed: list[Span], width: int) -> Flow:
    shown = {character: text.visible(character) for character in set(string)}
    items, marked = [shown[character] for character in string] + [""], set[int]()
    for start, end in changed:
        marked.update(range(start, max(end, start + 1)))
        if start == end:
            items[start] = "‸" + items[start]
    for at in marked:
        items[at] = items[at].replace(" ", "·")
    return Flow(items, lambda at: palette.CHANGED if at in marked else palette.PLAIN, width, gap="")


def _only(index: int | None) -> Span:
    return (0, 0) if index is None else (index, index + 1)


def _said(*parts: str | None) -> str:
    return " · ".join(filter(None, parts))


@lru_cache(maxsize=4)
def _steps(record: Tokens, width: int) -> list[_Step]:
    tokens, pipeline = record.tokens, record.pipeline
    labels, ids = [text.token(token.label) for token in tokens], [str(id) for id in record.input_ids]
    # The rows from the template down stand in columns.
    sizes = [max(cell_len(label), len(id)) for label, id in zip(labels, ids, strict=True)]

    def row(items: list[str], changed: Container[int] = ()) -> Flow:
        def style_of(at: int) -> Style:
            return palette.CHANGED if at in changed else token_style(record, at)

        return Flow(list(map(centre, items, sizes)), style_of, width)

    def differences(spans: list[Span]) -> str:
        return text.counted(len(spans), "difference") if spans else "no difference"

    added = {at for at, token in enumerate(tokens) if token.added}
    types = record.token_type_ids
    return [
        *_early_steps(record, labels, width),
        _Step(
            "template",
            _said(
                "Adds special tokens",
                " ".join(labels[at] for at in sorted(added)) or "none here",
            ),
            row(labels, added),
            _only,
        ),
        _Step("input_ids", "Looks each token up: this is what the model gets", row(ids), _only),
        *(
            [
                _Step(
                    "token_type_ids",
                    "Tells the texts of a pair apart",
                    row([str(t) for t in types]),
                    _only,
                    not any(types),
                )
            ]
            if types
            else []
        ),
        _Step("attention_mask", "1 for every token, since nothing is padded", row(["1"] * len(ids)), _only, True),
        _Step(
            "decode",
            _said(
                "Turns the ids back into text",
                differences(record.decoded_changes),
                pipeline.decoder if pipeline else None,
            ),
            _characters(record.decoded, record.decoded_changes, width),
            lambda at: tokens[at].decoded_span,
        ),
    ]


def _early_steps(record: Tokens, labels: list[str], width: int) -> list[_Step]:
    """Up to the pieces. Only a Rust tokenizer shows them."""
    tokens, words, pipeline = record.tokens, record.words, record.pipeline
    if pipeline is None:
        return [_Step("text", "", _characters(record.text, [], width), lambda _: (0, 0))]
    found = [token.source_span for token in tokens if token.special and not token.added]
    own = [at for at, token in enumerate(tokens) if not token.added]
    place = {at: index for index, at in enumerate(own)}

    def piece_style(index: int) -> Style:
        token = tokens[own[index]]
        was_split = token.word is not None and len(words[token.word].pieces) > 1
        style = token_style(record, own[index])
        return palette.CHANGED if was_split and style == palette.PLAIN else style

    changed = text.counted(len(record.normalised_changes), "change") if record.normalised_changes else "no change"
    split = sum(len(word.pieces) > 1 for word in words)
    return [
        _Step(
            "special tokens",
            _said("Keeps those in the text whole", f"{len(found) or 'none'} found"),
            _characters(record.text, found, width),
            lambda at: tokens[at].source_span,
        ),
        _Step(
            "normalise",
            _said(
                "Tidies the characters",
                pipeline.normaliser and changed,
                pipeline.normaliser or "this tokenizer doesn't",
            ),
            _characters(record.normalised, record.normalised_changes, width),
            lambda at: tokens[at].normalised_span,
        ),
        _Step(
            "words",
            _said("Cuts where no token may cross", pipeline.pre_tokenizer or "this tokenizer doesn't"),
            Flow([text.token(word.text) for word in words], lambda _: palette.PLAIN, width),
            lambda at: _only(tokens[at].word),
        ),
        _Step(
            "pieces",
            _said("Spells each word from the vocabulary", f"{split:,} split", pipeline.model),
            Flow([labels[at] for at in own], piece_style, width),
            lambda at: _only(place.get(at)),
        ),
    ]
