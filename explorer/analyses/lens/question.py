"""What the model's head makes of each layer's output. Rows are the embedding, and then each block."""

from msgspec import Struct

from explorer.records.base import Record
from explorer.records.prediction import Candidate
from explorer.records.scores import Track
from explorer.records.tasks import Task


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


class LensGrid(Record, frozen=True):
    start: int | None
    """The first column's position. None where the only column is the whole text."""
    labels: list[str]
    cells: list[list[Candidate]]  # (row, column): the top candidate
