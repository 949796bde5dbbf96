"""A text's way from characters to ids, and back."""

from msgspec import Struct

from explorer.records.base import Record
from explorer.records.questions import RunId

Span = tuple[int, int]


class Token(Struct, frozen=True, gc=False):
    id: int
    piece: str
    """As the vocabulary spells it."""
    label: str
    """As a person reads it: a space for `Ġ`, and hex for bytes that are only part of a character."""
    start: int
    end: int
    special: bool
    added: bool
    """Put there by the tokenizer's template, not found in the text."""
    unknown: bool
    """Stands for text that the vocabulary can't spell."""
    word: int | None = None
    normalised_span: Span = (0, 0)
    decoded_span: Span = (0, 0)


class Word(Struct, frozen=True):
    text: str
    pieces: list[str]


class Pipeline(Struct, frozen=True):
    """The tokenizer's component for each step. None where it has none."""

    normaliser: str | None
    pre_tokenizer: str | None
    model: str | None
    template: str | None
    decoder: str | None


class Cut(Struct, frozen=True):
    """The end of a text that doesn't fit into the model."""

    tokens: int
    start: int | None
    """The first character left out, where the tokenizer gives offsets."""
    labels: list[str]
    """The first few tokens left out."""


class Tokens(Record, frozen=True):
    text: str
    normalised: str
    words: list[Word]
    tokens: list[Token]
    token_type_ids: tuple[int, ...] | None
    decoded: str
    pipeline: Pipeline | None
    """None for a tokenizer that doesn't expose its steps."""
    masks: list[int]
    """Positions of the mask token."""
    cut: Cut | None
    provisional: bool

    @property
    def run_id(self) -> RunId:
        return RunId(tuple(token.id for token in self.tokens), self.token_type_ids)

    @property
    def default_position(self) -> int:
        return self.masks[0] if self.masks else len(self.tokens) - 1
