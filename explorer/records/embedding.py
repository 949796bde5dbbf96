"""A token as the vectors that the model works with."""

from msgspec import Struct

from explorer.records.base import Array, Record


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


class Similarity(Record, frozen=True):
    """Cosines between a stretch of the text's tokens, in one layer's output."""

    layer: int
    first: int
    labels: list[str]
    cells: Array  # (token, token)
    closest: list[tuple[int, str, float]]
    """For each of these tokens, the position, label and cosine of the most alike other one in the whole text."""
