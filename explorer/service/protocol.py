"""What goes over the socket: length-prefixed msgpack.

A child process is first sent a ModelSpec. A server first sends its greeting, and is sent a Hello. A client then sends
any number of lists of questions. Each list replaces the one before: it is everything that the client still wants to
know. So the newest question wins, and an empty list cancels. A question stays open after an answer that is partial.
"""

import struct
from functools import cache
from typing import Any, BinaryIO, NamedTuple, Union

from msgspec import Struct

from explorer import registry
from explorer.records import codec
from explorer.records.base import Record
from explorer.records.inputs import Given
from explorer.records.model import ModelInfo, Settings, Tree
from explorer.records.questions import Question
from explorer.records.report import LoadReport
from explorer.records.status import Failure, Farewell, Progress

News = Progress | Failure | Farewell | ModelInfo | Tree | Settings | LoadReport

LENGTH = struct.Struct("!Q")


class Reply(NamedTuple):
    question: Question | None
    """None for news about opening the model."""
    answer: Record
    run_seconds: float | None = None
    """How long the latest forward pass took."""
    memory: int | None = None
    """The bytes that the model's process holds."""


class FirstRun(Struct, frozen=True):
    """What an app opens on. A server can run that while the app is still starting."""

    given: Given
    uses_sample: bool


class Hello(Struct, frozen=True):
    folder: bytes
    """The client's working folder."""
    is_command: bool
    first_run: FirstRun | None = None


@cache
def any_of(base: type) -> Any:
    """The union of all questions or of all records, for decoding."""
    registry.analyses()
    kinds: list[type] = base.__subclasses__()
    for kind in kinds:
        kinds += kind.__subclasses__()
    return Union[tuple(kinds)]  # noqa: UP007


def reply_in(data: bytes) -> Reply:
    return Reply(*codec.unpack(data, _reply_type()))


@cache
def _reply_type() -> Any:
    question, answer = any_of(Question), any_of(Record)
    return tuple[question | None, answer, float | None, int | None]  # type: ignore[valid-type]


def frame(message: object) -> bytes:
    body = codec.pack(message)
    return LENGTH.pack(len(body)) + body


def read_frame(incoming: BinaryIO) -> bytes:
    header = incoming.read(LENGTH.size)
    (size,) = LENGTH.unpack(header) if len(header) == LENGTH.size else (0,)
    if not size or len(body := incoming.read(size)) < size:
        raise EOFError
    return body
