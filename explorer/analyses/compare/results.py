"""Two models side by side. `a` is the first, and `b` the other."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from explorer.records.base import Array, Grid, Record, Row, rows_of
from explorer.records.inputs import Span
from explorer.records.prediction import Candidate, Prediction


class Setting(Struct, frozen=True):
    key: str
    a: Any
    b: Any
    only_in: str | None = None
    """`a` or `b`, for a key that the other lacks."""


class Share(Struct, frozen=True):
    """One part's parameters."""

    part: str
    a: int
    b: int
    details: tuple[str, str] = ("", "")


class Designs(Record, frozen=True):
    names: tuple[str, str]
    config: list[Setting]
    """Those that differ."""
    same_config: list[Setting]
    parameters: list[Share]

    def table(self) -> Iterator[Row]:
        return rows_of(self.parameters, "part a b")


class TensorChange(Struct, frozen=True, gc=False):
    name: str
    relative_change: float
    """‖b − a‖ / ‖a‖."""
    shape: tuple[int, ...]
    norm: float
    """‖a‖."""
    distance: float
    """‖b − a‖."""


class Unmatched(Struct, frozen=True):
    name: str
    a: tuple[int, ...] | None
    b: tuple[int, ...] | None


class WeightChanges(Record, frozen=True):
    tensors: list[TensorChange]
    added: list[Unmatched]
    missing: list[Unmatched]
    reshaped: list[Unmatched]
    to_compare: int

    @property
    def is_partial(self) -> bool:
        return len(self.tensors) < self.to_compare

    def table(self) -> Iterator[Row]:
        return rows_of(self.tensors, "name shape relative_change")


class Column(Struct, frozen=True, gc=False):
    """The positions in each model's tokens that cover the same characters."""

    a: Span
    b: Span


class BothAnswers(Record, frozen=True):
    labels: tuple[list[str], list[str]]
    columns: list[Column]
    positions: tuple[int, int]
    predictions: tuple[Prediction | None, Prediction | None]
    problems: tuple[str, str]
    """Why there is no prediction, where there is none."""

    def table(self) -> Iterator[Row]:
        for model, prediction in zip("ab", self.predictions, strict=True):
            yield from ({"model": model} | row for row in (prediction.table() if prediction else ()))


class HeadShift(Struct, frozen=True, gc=False):
    layer: int
    head: int
    moved: float
    """The share of a query's attention that went elsewhere, averaged over queries."""


class TokenShift(Struct, frozen=True, gc=False):
    position: int | None
    label: str
    moved: float
    """The share of the probability that went elsewhere."""
    a: Candidate
    b: Candidate


class Shifts(Record, frozen=True):
    """What changed inside, between two models of one architecture on the same tokens."""

    labels: list[str]
    similarity: Array  # (layer, token): the cosine between the two hidden states
    heads: list[HeadShift]
    tokens: list[TokenShift]
    problems: tuple[str, str]
    """Why there are no heads, and why no tokens, where there are none."""

    def grid(self) -> Grid:
        layers = [f"layer {layer}" for layer in range(len(self.similarity))]
        arrays = {"layers": layers, "labels": self.labels, "similarity": self.similarity}
        return Grid(layers, self.labels, self.similarity, arrays)


class Comparison(Record, frozen=True):
    """All of the above. What doesn't apply is empty, with a note."""

    names: tuple[str, str]
    config: list[Setting]
    same_config: list[Setting]
    parameters: list[Share]
    tensors: list[TensorChange]
    added: list[Unmatched]
    missing: list[Unmatched]
    reshaped: list[Unmatched]
    answers: BothAnswers | None
    shifts: Shifts | None

    def table(self) -> Iterator[Row]:
        if self.tensors:
            return rows_of(self.tensors, "name shape relative_change")
        return rows_of(self.parameters, "part a b")
