"""Each tokenizer step as a row of characters or tokens, with what it changed marked."""

from collections.abc import Callable, Container
from functools import lru_cache
from typing import NamedTuple

from rich.cells import cell_len
from rich.style import Style

from explorer.drawing import palette, text
from explorer.drawing.flow import Flow
from explorer.drawing.lines import centre
from explorer.records.inputs import Span
from explorer.records.token_steps import Tokens


class Step(NamedTuple):
    name: str
    meaning: str
    """What the step does, and what came of it."""
    flow: Flow
    span_of: Callable[[int], Span]
    """The items that correspond to one of the record's tokens."""
    dispensable: bool = False


def token_style(record: Tokens, index: int) -> Style:
    token = record.tokens[index]
    return palette.LEFT_OUT if token.left_out else palette.WARNING if token.unknown else palette.PLAIN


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


@lru_cache(maxsize=4)
def steps_of(record: Tokens, width: int) -> list[Step]:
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
        Step(
            "template",
            text.dotted(
                "Adds special tokens",
                " ".join(labels[at] for at in sorted(added)) or "none here",
            ),
            row(labels, added),
            _only,
        ),
        Step("input_ids", "Looks each token up: this is what the model gets", row(ids), _only),
        *(
            [
                Step(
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
        Step("attention_mask", "1 for every token, since nothing is padded", row(["1"] * len(ids)), _only, True),
        Step(
            "decode",
            text.dotted(
                "Turns the ids back into text",
                differences(record.decoded_changes),
                pipeline.decoder if pipeline else None,
            ),
            _characters(record.decoded, record.decoded_changes, width),
            lambda at: tokens[at].decoded_span,
        ),
    ]


def _early_steps(record: Tokens, labels: list[str], width: int) -> list[Step]:
    """Up to the pieces. Only a Rust tokenizer shows them."""
    tokens, words, pipeline = record.tokens, record.words, record.pipeline
    if pipeline is None:
        return [Step("text", "", _characters(record.text, [], width), lambda _: (0, 0))]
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
        Step(
            "special tokens",
            text.dotted("Keeps those in the text whole", f"{len(found) or 'none'} found"),
            _characters(record.text, found, width),
            lambda at: tokens[at].source_span,
        ),
        Step(
            "normalise",
            text.dotted(
                "Tidies the characters",
                pipeline.normaliser and changed,
                pipeline.normaliser or "this tokenizer doesn't",
            ),
            _characters(record.normalised, record.normalised_changes, width),
            lambda at: tokens[at].normalised_span,
        ),
        Step(
            "words",
            text.dotted("Cuts where no token may cross", pipeline.pre_tokenizer or "this tokenizer doesn't"),
            Flow([text.token(word.text) for word in words], lambda _: palette.PLAIN, width),
            lambda at: _only(tokens[at].word),
        ),
        Step(
            "pieces",
            text.dotted("Spells each word from the vocabulary", f"{split:,} split", pipeline.model),
            Flow([labels[at] for at in own], piece_style, width),
            lambda at: _only(place.get(at)),
        ),
    ]
