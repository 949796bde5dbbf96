"""One head's attention, and all heads at once. On a long text the latter come a layer at a time."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple, get_args

from msgspec import Struct

from explorer.errors import checked_position
from explorer.records.base import Array, Grid, Record, Row, rows_of
from explorer.records.positions import AttentionShape
from explorer.records.sites import Kind

MASKED = -1.0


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

    def grid(self) -> Grid:
        arrays = {"queries": self.queries, "keys": self.keys, "weights": self.weights, "masked": self.masked}
        return Grid(self.queries, self.keys, self.weights, arrays)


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

    def table(self) -> Iterator[Row]:
        for key, label in enumerate(self.key_labels):
            steps = {f"{at}_{step.operation}": float(step.values[key]) for at, step in enumerate(self.steps)}
            yield {"key": key, "label": label} | steps


def index_of(position: int, starts: Sequence[int]) -> int:
    """Which of the tokens or words that begin at `starts` holds a position."""
    return max(bisect_right(starts, position) - 1, 0)


Score = Literal[
    "entropy",
    "distance",
    "previous_token",
    "same_token",
    "first_token",
    "special_tokens",
    "duplicate_token",
    "induction",
    "link",
]


def scores_of(kind: Kind | None, linked: bool) -> list[Score]:
    """Cross attention has only those that don't compare two places, and a link needs a chosen token."""
    across = ("entropy", "first_token", "special_tokens", "link")
    return [name for name in get_args(Score) if (kind != "cross" or name in across) and (linked or name != "link")]


class HeadScores(Struct, frozen=True):
    """Each is a mean over the queries that it applies to, and None where there are none."""

    layer: int
    head: int
    entropy: float | None = None
    distance: float | None = None
    previous_token: float | None = None
    same_token: float | None = None
    first_token: float | None = None
    special_tokens: float | None = None
    duplicate_token: float | None = None
    induction: float | None = None
    link: float | None = None


class Surveyed(Record, frozen=True, kw_only=True):
    kind: Kind | None
    layers: int
    layers_done: int

    @property
    def is_partial(self) -> bool:
        return self.layers_done < self.layers


class Heads(Surveyed, frozen=True, kw_only=True):
    heads: list[HeadScores]
    link: tuple[int, int] | None = None
    """The query and the key that each head's `link` is the weight between."""
    link_labels: tuple[str, str] | None = None

    def table(self) -> Iterator[Row]:
        return rows_of(self.heads, " ".join(HeadScores.__struct_fields__))


class Thumbnails(Surveyed, frozen=True, kw_only=True):
    heads: list[int]
    cells: list[Array | None]
    """By layer, (head, row, column) as in an AttentionMap. None where there is nothing to show, or not yet."""
    largest_past_first: list[Array | None]  # by layer, (head,)


class Order(NamedTuple):
    by: Score | None = None
    """None is the model's own order."""
    ascending: bool = False


@lru_cache(maxsize=2)
def in_order(record: Heads, order: Order) -> list[HeadScores]:
    """Heads without the score come last."""
    if (by := order.by) is None:
        return record.heads[:: -1 if order.ascending else 1]

    def rank(head: HeadScores) -> float:
        value = getattr(head, by)
        return math.inf if value is None or math.isnan(value) else value if order.ascending else -value

    return sorted(record.heads, key=rank)


class HeadId(Struct, frozen=True):
    layer: int
    head: int | None
    """None for the mean of the layer's heads."""
    kind: Kind | None = None
    words: bool = False


def checked_ends(shape: AttentionShape, position: int | None, key: int | None) -> tuple[int | None, int | None]:
    """A query and a key, counted from the start."""
    owners = {"decoder": ("The decoder's text",) * 2, "cross": ("The decoder's text", "The encoder's text")}
    of_queries, of_keys = owners.get(shape.kind or "", ("This text",) * 2)
    return (
        None if position is None else checked_position(position, len(shape.queries.labels), of_queries),
        None if key is None else checked_position(key, len(shape.keys.labels), of_keys),
    )
