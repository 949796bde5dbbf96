"""A text's way from characters to ids and back, and a token as the vectors that the model works with."""

from collections.abc import Iterator

from msgspec import Struct

from explorer.errors import Unavailable
from explorer.records.base import Array, Record, Row, numbered, rows_of
from explorer.records.inputs import Span
from explorer.records.tokens import Counts, Cut, Pipeline


class EmbeddingVector(Struct, frozen=True, eq=False):
    role: str
    """`token`, `position`, `segment`, `sum`, `normalised`, `projected`, `result`…"""
    module: str
    shape: tuple[int, ...]
    """Of the whole text's tensor, or of the table."""
    values: Array


class Neighbour(Struct, frozen=True):
    id: int
    label: str
    similarity: float


class Embedding(Record, frozen=True):
    position: int
    id: int
    label: str
    vectors: list[EmbeddingVector]
    """In the order that the model makes them. The last is what its first block receives."""
    neighbours: list[Neighbour]

    def table(self) -> Iterator[Row]:
        for vector in self.vectors:
            yield from numbered("unit", ({"role": vector.role, "value": one} for one in vector.values.tolist()))


class Merge(Struct, frozen=True, gc=False):
    left: str
    right: str
    rank: int
    """Its place in the tokenizer's list of merges, from zero."""
    start: int
    joint: int
    """The word's symbols at which `left` and `right` begin."""
    label: str


class Try(Struct, frozen=True, gc=False):
    piece: str
    found: bool


class Word(Struct, frozen=True, omit_defaults=True):
    """The fields after `pieces` are those of the tokenizer's kind of model."""

    text: str
    pieces: list[str]
    symbols: list[str] | None = None
    merges: list[Merge] | None = None
    tries: list[Try] | None = None
    scores: list[float | None] | None = None
    """Each piece's log probability. None for one that stands in for unknown text."""
    remark: str | None = None


class InsideWord(Record, frozen=True):
    model: str
    word: Word
    labels: list[str]


class Token(Struct, frozen=True, gc=False):
    id: int
    piece: str
    """As the vocabulary spells it."""
    label: str
    """As a person reads it: a space for `Ġ`, and bytes in hex with the character that they are part of."""
    start: int
    end: int
    special: bool
    added: bool
    """Put there by the tokenizer's template, not found in the text."""
    unknown: bool
    """Stands for text that the vocabulary can't spell."""
    segment: int = 0
    """1 in the second text of a pair."""
    word: int | None = None
    left_out: bool = False
    """Doesn't fit into the model, and isn't run."""
    source_span: Span = (0, 0)
    normalised_span: Span = (0, 0)
    decoded_span: Span = (0, 0)


class Tokens(Record, frozen=True):
    """Every step, for all tokens or for a stretch of them."""

    text: str
    """What was tokenized: for a conversation, what its template made of it. Both texts of a pair."""
    normalised: str
    words: list[Word]
    tokens: list[Token]
    input_ids: list[int]
    token_type_ids: list[int] | None
    attention_mask: list[int]
    decoded: str
    normalised_changes: list[Span]
    decoded_changes: list[Span]
    """Where these differ from `text`. An empty span marks something removed."""
    pipeline: Pipeline | None
    """None for a tokenizer that doesn't expose its steps."""
    counts: Counts
    cut: Cut | None
    first: int
    """The position of the first of `tokens`."""
    provisional: bool
    default_position: int
    """The first mask, or else the last token."""
    embedding: Embedding | None = None

    def table(self) -> Iterator[Row]:
        return numbered("position", rows_of(self.tokens, "id piece label start end special segment"))


def inside_word(record: Tokens, index: int) -> InsideWord:
    """The word that one of a record's tokens belongs to."""
    if record.pipeline is None:
        raise Unavailable(f"There are no steps inside a word to show. {record.notes[-1]}")
    if (number := record.tokens[index].word) is None:
        raise Unavailable(f"{record.tokens[index].piece} was added by the template, and is part of no word.")
    labels = [token.label for token in record.tokens if token.word == number]
    return InsideWord(record.pipeline.model or "", record.words[number], labels)
