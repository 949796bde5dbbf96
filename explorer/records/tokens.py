"""A tokenized text, as far as a run needs it."""

from msgspec import Struct

from explorer.records.base import Record
from explorer.records.inputs import Input, Prompt, Span

PAIR_JOINT = "\n"
"""Between the two texts of a pair, where they are shown as one."""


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
    input: Input
    labels: list[str]
    special: frozenset[int]
    unknown: frozenset[int]
    """These two hold ids."""
    default_position: int
    counts: Counts
    cut: Cut | None
    provisional: bool


class EditedPrompt(Record, frozen=True):
    prompt: Prompt


class Vocabulary(Record, frozen=True):
    """By id."""

    pieces: list[str]
    labels: list[str]
