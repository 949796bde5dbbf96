"""What the model's head makes of each layer's output. Rows are the embedding, and then each block."""

from collections.abc import Iterator

from msgspec import Struct

from explorer.records.base import Record, Row, rows_of
from explorer.records.options import Position, Top, Tracked
from explorer.records.prediction import CANDIDATE_COLUMNS, Candidate
from explorer.records.questions import RunQuestion
from explorer.records.scores import Track
from explorer.records.tasks import Task


class AskLens(RunQuestion, frozen=True):
    """Print what each layer would answer."""

    position: Position = None
    top: Top = 10
    track: Tracked = ()


class AskLensGrid(RunQuestion, frozen=True):
    start: int
    end: int | None


class LensLayer(Struct, frozen=True):
    layer: int | None
    """None for the embedding."""
    candidates: list[Candidate]
    entropy: float | None
    divergence: float | None
    """KL(final answer ‖ this layer's), in nats."""


class Lens(Record, frozen=True):
    task: Task
    position: int | None
    label: str
    layers: list[LensLayer]
    curves: list[Track]
    """The tracked candidates, and then the final answer's best."""

    def table(self) -> Iterator[Row]:
        for at, layer in enumerate(self.layers):
            best = {candidate.id for candidate in layer.candidates}
            followed = (
                Candidate(one.id, one.text, one.label, one.probability[at], one.logit[at] or 0, one.rank[at] or 0)
                for one in self.curves
                if one.id not in best
            )
            yield from rows_of([*layer.candidates, *followed], CANDIDATE_COLUMNS, layer=layer.layer)


class LensGrid(Record, frozen=True):
    start: int | None
    """The first column's position. None where the only column is the whole text."""
    labels: list[str]
    cells: list[list[Candidate]]  # (row, column): the top candidate
