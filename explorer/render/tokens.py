"""The steps from a text to its ids, one under the other, with one token traced through them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache

from rich.cells import cell_len
from rich.segment import Segment

from explorer.records.tokens import Span, Token, Tokens
from explorer.render import palette, text
from explorer.render.flow import Flow
from explorer.render.lines import FRAME_HEIGHT, FRAME_WIDTH, Line, centre, frame, heading, note_lines
from explorer.render.strip import token_style


@dataclass(frozen=True)
class _Step:
    name: str
    component: str | None
    outcome: str
    flow: Flow
    span_of: Callable[[int], Span]
    """The items that a position's token corresponds to."""


def steps_panel(record: Tokens, width: int, height: int | None = None, position: int | None = None) -> list[Line]:
    inner = width - FRAME_WIDTH
    steps = _steps(record, inner)
    room = height - FRAME_HEIGHT if height else None
    notes = note_lines(record.notes, inner) if height else []
    if room is not None and room < 2 * len(steps) + len(notes):
        steps = steps[1:]  # the editor above has the text
    spaced = room is None or room - len(notes) >= 3 * len(steps)
    heights = _share(room and room - len(notes) - len(steps) * (1 + spaced) + spaced, [s.flow.height for s in steps])

    body = notes
    for index, (step, lines) in enumerate(zip(steps, heights, strict=True)):
        body += [[]] * (spaced and index > 0)
        detail = " · ".join(filter(None, (step.outcome, step.component)))
        body.append([Segment(f"{step.name:<20}", palette.ACCENT), Segment(detail, palette.MUTED)])
        body += step.flow.page(range(0) if position is None else _marked(record, step, position), lines)
    footer = None if position is None else [Segment(_account(record, position), palette.MUTED)]
    return frame(
        body,
        width,
        height,
        heading("from text to ids", "provisional, from tokenizer.json" * record.provisional),
        footer,
    )


def _marked(record: Tokens, step: _Step, position: int) -> range:
    """A token that the template added is in no earlier step. Those turn to its neighbour, and mark nothing."""
    if span := range(*step.span_of(position)):
        return span
    before = next((at for at in range(position, -1, -1) if not record.tokens[at].added), position)
    start, _ = step.span_of(before)
    return range(start, start)


def _share(room: int | None, wishes: list[int]) -> list[int]:
    """Lines for each step: what it needs, up to an equal share."""
    if room is None:
        return wishes
    cap = max((cap for cap in range(1, room + 1) if sum(min(wish, cap) for wish in wishes) <= room), default=1)
    return [min(wish, cap) for wish in wishes]


def _account(record: Tokens, position: int) -> str:
    token = record.tokens[position]
    origin = "added by the template" if token.added else f"characters {token.start}–{token.end}"
    parts = [f"token {position}", f"id {token.id}", f"vocabulary entry {text.token(token.piece)}"]
    return " · ".join(parts + [origin] * (token.added or record.pipeline is not None))


@lru_cache(maxsize=2)
def _steps(record: Tokens, width: int) -> list[_Step]:
    tokens, pipeline = record.tokens, record.pipeline
    pieces = [token for token in tokens if not token.added]
    piece_at = {at: index for index, at in enumerate(at for at, token in enumerate(tokens) if not token.added)}
    added = [text.token(token.label) for token in tokens if token.added]
    source = record.text[: record.cut.start] if record.cut else record.text

    def characters(string: str) -> Flow:
        shown = {character: text.visible(character) for character in set(string)}
        return Flow([shown[character] for character in string], lambda _: palette.PLAIN, width, gap="")

    def row(of: list[Token], labels: Iterable[str]) -> Flow:
        return Flow(list(labels), lambda index: token_style(of[index]), width)

    def only(index: int | None) -> Span:
        return (0, 0) if index is None else (index, index + 1)

    def change(string: str) -> str:
        return "same as the text" if string == source else "differs from the text"

    length = text.counted(len(source), "character")
    steps = [_Step("text", None, length, characters(source), lambda at: (tokens[at].start, tokens[at].end))]
    if pipeline:
        words = Flow([text.token(word.text) for word in record.words], lambda _: palette.PLAIN, width)
        steps += [
            _Step(
                "normalise",
                pipeline.normaliser,
                change(record.normalised) if pipeline.normaliser else "this tokenizer has no such step",
                characters(record.normalised),
                lambda at: tokens[at].normalised_span,
            ),
            _Step(
                "split into words",
                pipeline.pre_tokenizer,
                text.counted(len(record.words), "word"),
                words,
                lambda at: only(tokens[at].word),
            ),
        ]
    # Each id stands right under its token.
    labels, ids = [text.token(token.label) for token in tokens], [str(token.id) for token in tokens]
    sizes = [max(cell_len(label), len(id)) for label, id in zip(labels, ids, strict=True)]
    unknown = sum(token.unknown for token in pieces)
    return [
        *steps,
        _Step(
            "split into pieces",
            pipeline.model if pipeline else None,
            text.counted(len(pieces), "piece") + (f", {unknown:,} unknown" if unknown else ""),
            row(pieces, (text.token(token.label) for token in pieces)),
            lambda at: only(piece_at.get(at)),
        ),
        _Step(
            "add special tokens",
            pipeline.template if pipeline and added else None,
            f"adds {' '.join(added)}" if added else "adds none",
            row(tokens, map(centre, labels, sizes)),
            only,
        ),
        _Step("look up ids", None, "what the model gets", row(tokens, map(centre, ids, sizes)), only),
        _Step(
            "decode",
            pipeline.decoder if pipeline else None,
            change(record.decoded),
            characters(record.decoded),
            lambda at: tokens[at].decoded_span,
        ),
    ]
