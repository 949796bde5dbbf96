"""How a job is going."""

from collections.abc import Callable
from typing import Literal

from explorer.records.base import Record

ASK_ABOVE_BYTES = 2_000_000_000

Stage = Literal["finding", "asking", "downloading", "importing", "loading", "ready"]
Home = Literal["own", "server", "borrowed"]
"""What holds the model: the app's own worker, `explorer serve`, or the program that called `explorer.show`."""


class Progress(Record, frozen=True):
    stage: Stage
    subject: str = ""
    done_bytes: int = 0
    total_bytes: int | None = None
    seconds_left: float | None = None


class Failure(Record, frozen=True):
    message: str
    is_unavailable: bool = False
    """The question was fine, but this model can't answer it exactly."""


class Farewell(Record, frozen=True):
    """Why the connection is about to close."""

    message: str
    is_device_lost: bool = False
    """Only a new process can run the model again."""


Report = Callable[[Progress], None]

IMPORTING = Progress("importing", "torch and transformers")
