"""One head's attention."""

from explorer.records.base import Array, Record

MASKED = -1.0


class Attention(Record, frozen=True):
    """Exact weights, for every query or for one."""

    layer: int
    head: int
    layers: int
    heads: int
    """How many layers the run had, and how many heads this one has. A config can say otherwise."""
    positions: list[int]
    """Each row's position in the text."""
    queries: list[str]
    keys: list[str]
    labels: list[str]
    """The keys as a person reads them."""
    weights: Array  # (query, key), 0 where masked
    masked: Array  # (query, key)


class AttentionMap(Record, frozen=True):
    """The whole matrix, pooled to fit a picture. Token `t` of `n` falls in cell `t * cells // n`."""

    layer: int
    head: int
    labels: list[str]
    cells: Array  # (row, column): the largest weight in each, or MASKED
