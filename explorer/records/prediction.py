"""What the model outputs."""

from msgspec import Struct

from explorer.records.base import Record
from explorer.records.model import Task


class Candidate(Struct, frozen=True):
    id: int
    text: str
    label: str
    probability: float
    logit: float
    rank: int
    """1 for the likeliest."""


class Distribution(Struct, frozen=True):
    position: int
    label: str
    """The token at this position."""
    candidates: list[Candidate]
    written: Candidate | None
    """What the text itself has in the predicted place, if anything."""


class Prediction(Record, frozen=True):
    task: Task
    positions: list[Distribution]
    loss: float | None = None
