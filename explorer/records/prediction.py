"""What the model outputs. Every task gives ranked candidates: tokens, labels or stretches of the text."""

from collections.abc import Iterator

from msgspec import Struct

from explorer.records.base import Record, Row, rows_of
from explorer.records.inputs import Sampling, Span
from explorer.records.tasks import Task

CANDIDATE_COLUMNS = "rank id text probability logit"


class Candidate(Struct, frozen=True, gc=False, omit_defaults=True):
    id: int
    text: str
    label: str
    probability: float | None
    """None for a regression, whose value is the `logit`."""
    logit: float
    rank: int
    """1 for the likeliest."""
    sampled: float | None = None
    """Its chance of being drawn, after the settings of generation."""
    span: Span | None = None
    """The positions of an answer's tokens."""
    intact: float | None = None
    """With heads switched off, its probability, or a regression's value, when they are on."""


class Distribution(Struct, frozen=True):
    position: int | None
    """None where it is about the whole text."""
    label: str
    """The token at this position."""
    candidates: list[Candidate]
    written: Candidate | None
    """What the text itself has in the predicted place, if anything."""
    tracked: list[Candidate]
    entropy: float | None
    """In nats. None where the probabilities needn't add up to 1."""
    stop_probability: float | None = None
    intact: Candidate | None = None
    """With heads switched off, the candidate that is best when they are on."""


class Prediction(Record, frozen=True):
    task: Task
    positions: list[Distribution]
    loss: float | None = None
    reply_loss: float | None = None
    sampling: Sampling | None = None

    def table(self) -> Iterator[Row]:
        for one in self.positions:
            extra = [name for name in ("sampled", "intact") if getattr(one.candidates[0], name) is not None]
            candidates = dict.fromkeys(one.candidates + one.tracked)
            yield from rows_of(candidates, " ".join([CANDIDATE_COLUMNS, *extra]), position=one.position)
