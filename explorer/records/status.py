"""How a job is going."""

from collections.abc import Callable
from typing import Literal

from explorer.records.base import Record

ASK_ABOVE_BYTES = 2_000_000_000

Stage = Literal["finding", "asking", "downloading", "importing", "loading", "ready"]


class Progress(Record, frozen=True):
    stage: Stage
    subject: str = ""
    done_bytes: int = 0
    total_bytes: int | None = None
    seconds_left: float | None = None


class Failure(Record, frozen=True):
    message: str


Report = Callable[[Progress], None]

IMPORTING = Progress("importing", "torch and transformers")
