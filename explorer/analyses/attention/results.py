"""One head's attention."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from explorer.records.base import Array, Record
from explorer.records.sites import Kind

MASKED = -1.0


class Side(Struct, frozen=True, eq=False):
    """The tokens that ask, or those that are looked at."""

    labels: list[str]
    word_starts: list[int]


class AttentionShape(Record, frozen=True):
    """What one kind of attention had in a run. A config can say otherwise."""

    kind: Kind | None
    heads: list[int]
    """By layer. 0 for a layer without attention."""
    queries: Side
    keys: Side

    @property
    def first_layer(self) -> int:
        """The first that has attention."""
        return next(layer for layer, heads in enumerate(self.heads) if heads)


class Matrix(Record, frozen=True, kw_only=True):
    """Queries against keys. With `words`, a position is that of a word's first token."""

    layer: int
    head: int | None
    """None for the mean of the layer's heads."""
    kind: Kind | None = None
    words: bool = False
    positions: list[int]
    key_positions: list[int]
    query_labels: list[str]
    key_labels: list[str]
    buckets: Array | None = None  # (token, hash round), in a layer that hashes


class Attention(Matrix, frozen=True, kw_only=True):
    """Exact weights: all of them, one query's, or one key's."""

    queries: list[str]
    keys: list[str]
    weights: Array  # (query, key), 0 where masked
    masked: Array  # (query, key)


class AttentionMap(Matrix, frozen=True, kw_only=True):
    """A window of the matrix, pooled to fit a picture. Row `r` of `n` falls in cell `r * cells // n`."""

    cells: Array  # (row, column): the largest weight in each, or MASKED
    largest_past_first: float = 1.0
    """The window's largest weight on any key but the text's first."""
    ends: tuple[int, int]
    """The positions just past the window's last query and last key."""


Operation = Literal["product", "scale", "bias", "cap", "shift", "other", "mask", "softmax"]


class Step(Struct, frozen=True):
    operation: Operation
    values: Array  # (key,) after it
    constant: float | None = None
    """What a scale multiplies by, a cap caps at, or a shift adds."""


class Arithmetic(Record, frozen=True):
    """How one query's weights and output come about in one head."""

    layer: int
    head: int
    kind: Kind | None
    position: int
    key: int
    query_label: str
    key_labels: list[str]
    query_vector: Array  # (width,)
    key_vector: Array  # (width,) of `key`
    steps: list[Step]
    """From q·k to the weights."""
    masked: Array  # (key,)
    value_vector: Array  # (value width,) of `key`
    value_norms: Array  # (key,)
    output: Array  # (value width,)


def index_of(position: int, starts: Sequence[int]) -> int:
    """Which of the tokens or words that begin at `starts` holds a position."""
    return max(bisect_right(starts, position) - 1, 0)
