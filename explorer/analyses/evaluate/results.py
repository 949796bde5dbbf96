"""How a model did on each row, and over all."""

import math
from collections.abc import Iterable, Iterator
from typing import Literal, get_args

from msgspec import Struct

from explorer.records.base import Record, Row, rows_of
from explorer.records.data import Columns
from explorer.records.tasks import Task

Sort = Literal["worst", "best", "row", "longest"]
SORTS: tuple[Sort, ...] = get_args(Sort)


class ScoredRow(Struct, frozen=True, gc=False):
    row: int
    text: str
    pair: str | None
    label: str | None
    """As the model spells it, or a decoder's target."""
    tokens: int
    """Those that the loss is the mean of. For a classifier, those that it read."""
    loss: float | None
    prediction: str | None = None
    probability: float | None = None
    """The prediction's."""

    @property
    def is_wrong(self) -> bool:
        return None not in (self.prediction, self.label) and self.prediction != self.label


class SkippedRow(Struct, frozen=True, gc=False):
    row: int
    line: int | None
    reason: str


class CalibrationBin(Struct, frozen=True):
    """The labelled rows whose prediction's probability is from `start` to a tenth above that."""

    start: float
    rows: int
    probability: float
    accuracy: float


class Histogram(Struct, frozen=True):
    of: Literal["loss", "probability"]
    start: float
    end: float
    counts: list[int]


class Summary(Struct, frozen=True):
    rows: int
    tokens: int
    loss: float | None = None
    perplexity: float | None = None
    labelled: int | None = None
    accuracy: float | None = None
    labels: list[str] | None = None
    confusion: list[list[int]] | None = None
    """[label][prediction]."""
    calibration: list[CalibrationBin] | None = None
    calibration_error: float | None = None
    histogram: Histogram | None = None


class Evaluation(Record, frozen=True):
    task: Task
    columns: Columns
    summary: Summary
    rows: list[ScoredRow]
    """In the file's order. While rows are left, only the worst so far."""
    skipped: list[SkippedRow]
    modified: float | None = None
    """When the file was last written, in seconds since 1970."""
    rows_left: int = 0
    seconds_left: float | None = None

    @property
    def is_partial(self) -> bool:
        return self.rows_left > 0

    def table(self) -> Iterator[Row]:
        pair = "pair" if self.columns.pair else ""
        return rows_of(self.rows, f"row text {pair} tokens loss prediction label probability")


def badness(row: ScoredRow) -> tuple[bool, float]:
    """A wrong prediction comes before any right one, and without a label the least certain is the worst."""
    value = -(row.probability or 0) if row.loss is None else row.loss
    return row.is_wrong, math.inf if math.isnan(value) else value


def in_order(rows: Iterable[ScoredRow], sort: Sort) -> list[ScoredRow]:
    if sort == "row":
        return sorted(rows, key=lambda row: row.row)
    if sort == "longest":
        return sorted(rows, key=lambda row: -row.tokens)
    return sorted(rows, key=badness, reverse=sort == "worst")
