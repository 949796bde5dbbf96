"""How a job is going."""

from collections.abc import Callable
from typing import Literal, Self

from explorer.errors import ExplorerError, Fatal, Unavailable, message_of
from explorer.records.base import Record

ASK_ABOVE_BYTES = 2_000_000_000

Stage = Literal["finding", "asking", "downloading", "importing", "loading", "ready", "checking", "running"]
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
    is_fatal: bool = False
    """No further text would fare better."""

    @classmethod
    def of(cls, error: Exception) -> Self:
        return cls(message_of(error), isinstance(error, Unavailable), isinstance(error, Fatal))

    def as_error(self) -> ExplorerError:
        return (Fatal if self.is_fatal else Unavailable if self.is_unavailable else ExplorerError)(self.message)


class Farewell(Record, frozen=True):
    """Why the connection is about to close."""

    message: str
    is_device_lost: bool = False
    """Only a new process can run the model again."""


Report = Callable[[Progress], None]

IMPORTING = Progress("importing", "torch and transformers")


class Waiting(Record, frozen=True):
    """What a question is waiting for, such as a second model's download."""

    progress: Progress

    @property
    def is_partial(self) -> bool:
        return True
