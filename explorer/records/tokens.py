"""A text's way from characters to ids, and back."""

from msgspec import Struct

from explorer.records.base import Record
from explorer.records.embedding import Embedding
from explorer.records.inputs import Prompt, RunId, Span

PAIR_JOINT = "\n"
"""Between the two texts of a pair, where they are shown as one."""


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


class Pipeline(Struct, frozen=True):
    """The tokenizer's component for each step. None where it has none."""

    normaliser: str | None
    pre_tokenizer: str | None
    model: str | None
    template: str | None
    decoder: str | None


class Counts(Struct, frozen=True):
    """Of the whole text, whatever is cut."""

    characters: int
    words: int | None
    tokens: int
    unknown: int
    limit: int | None


class Cut(Struct, frozen=True):
    """The part of a text that doesn't fit into the model."""

    tokens: int
    start: int | None
    """The first character left out of the first text, where that is known."""
    labels: list[str]
    """The first few tokens left out."""
    spans: list[Span]
    """Their positions in the whole text's tokens."""


class Encoding(Record, frozen=True):
    """What goes into the model, without the steps. It stays cheap however long the text is."""

    prompt: Prompt
    run: RunId
    labels: list[str]
    special: frozenset[int]
    unknown: frozenset[int]
    """These two hold ids."""
    default_position: int
    counts: Counts
    cut: Cut | None
    provisional: bool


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
    embedding: Embedding | None = None


class EditedPrompt(Record, frozen=True):
    prompt: Prompt


class Vocabulary(Record, frozen=True):
    """By id."""

    pieces: list[str]
    labels: list[str]
