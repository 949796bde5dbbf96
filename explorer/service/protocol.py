"""What goes over the socket: length-prefixed msgpack.

A child process is first sent a ModelSpec. A server first sends its greeting, and is sent a Hello. A client then sends
any number of lists of questions. Each list replaces the one before: it is everything that the client still wants to
know. So the newest question wins, and an empty list cancels. A question stays open after an answer that is partial.
"""

import struct
from collections.abc import Sequence
from importlib import import_module
from typing import BinaryIO, NamedTuple, TypeVar

from msgspec import DecodeError, Raw, Struct

from explorer.records import codec
from explorer.records.base import Record
from explorer.records.inputs import Given
from explorer.records.model import ModelInfo, Settings, Tree
from explorer.records.questions import Question
from explorer.records.report import LoadReport
from explorer.records.status import Failure, Farewell, Progress

News = Progress | Failure | Farewell | ModelInfo | Tree | Settings | LoadReport

Named = tuple[str, str, Raw]
"""A question or a record goes with its module and class, so a new analysis needs no entry here."""

T = TypeVar("T")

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
    """What a client is about to ask about. A server can run that while the client is still starting."""

    given: Given
    uses_sample: bool


class Hello(Struct, frozen=True):
    folder: bytes
    """The client's working folder."""
    is_command: bool
    first_run: FirstRun | None = None


def questions_frame(questions: Sequence[Question]) -> bytes:
    return frame([_named(question) for question in questions])


def question_in(named: Named) -> Question:
    return _instance(named, Question)


def reply_frame(reply: Reply) -> bytes:
    return frame((reply.question and _named(reply.question), _named(reply.answer), reply.run_seconds, reply.memory))


def reply_in(data: bytes) -> Reply:
    question, answer, *rest = codec.unpack(data, tuple[Named | None, Named, float | None, int | None])
    return Reply(question and question_in(question), _instance(answer, Record), *rest)


def _named(value: Question | Record) -> tuple[str, str, object]:
    return type(value).__module__, type(value).__name__, value


def _instance(named: Named, base: type[T]) -> T:
    module, name, content = named
    kind = getattr(import_module(module), name) if module.startswith("explorer.") else object
    if not issubclass(kind, base):
        raise DecodeError(f"{name} is no {base.__name__}.")
    value: T = codec.unpack(content, kind)
    return value


def frame(message: object) -> bytes:
    body = codec.pack(message)
    return LENGTH.pack(len(body)) + body


def read_frame(incoming: BinaryIO) -> bytes:
    header = incoming.read(LENGTH.size)
    (size,) = LENGTH.unpack(header) if len(header) == LENGTH.size else (0,)
    if not size or len(body := incoming.read(size)) < size:
        raise EOFError
    return body
