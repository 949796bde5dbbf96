"""What a model writes, step by step."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from explorer.errors import ExplorerError
from explorer.records.base import Record, Row, numbered, rows_of
from explorer.records.inputs import Sampling
from explorer.records.prediction import Candidate

MOST_NEW_TOKENS = 100_000

StopReason = Literal["eos", "stop_string", "length", "context", "nan", "stopped"]


class GeneratedToken(Struct, frozen=True):
    id: int
    text: str
    label: str
    probability: float
    """The model's own, before any setting."""
    rank: int
    stop_probability: float
    candidates: list[Candidate]


class Rules(Struct, frozen=True):
    """What the checkpoint's generation config adds to the user's settings."""

    stop_tokens: dict[int, str]
    applied: dict[str, str]
    ignored: dict[str, str]


class Generation(Record, frozen=True):
    text: str
    stop_reason: StopReason | None
    """None while it goes on."""
    steps: list[GeneratedToken]
    labels: list[str]
    """The steps' tokens as they read together, where several can make one character."""
    sampling: Sampling
    rules: Rules
    lead: tuple[int, ...] = ()
    """What a decoder had read before the first step."""

    @property
    def ids(self) -> tuple[int, ...]:
        return tuple(step.id for step in self.steps)

    @property
    def is_partial(self) -> bool:
        return self.stop_reason is None

    def table(self) -> Iterator[Row]:
        return numbered("step", rows_of(self.steps, "id text probability rank stop_probability"))


def check_new_tokens(count: int) -> int:
    if not 0 < count <= MOST_NEW_TOKENS:
        raise ExplorerError(f"Can't generate {count:,} tokens. Ask for 1 to {MOST_NEW_TOKENS:,}.")
    return count
