"""What goes over the socket: length-prefixed msgpack.

A child process is first sent a ModelSpec. A server first sends its greeting, and is sent a Hello. A command then sends
orders, each of which is answered with what to print. An app sends any number of lists of questions. Each list
replaces the one before: it is everything that the app still wants to know. So the newest question wins, and an empty
list cancels. A question stays open after an answer that is partial.
"""

import struct
from typing import Any, BinaryIO

from msgspec import Struct

from explorer.analyses.attention.results import Arithmetic, Attention, AttentionMap, AttentionShape
from explorer.analyses.causes.results import Causes
from explorer.analyses.compare.results import BothAnswers, Designs, Shifts, Waiting, WeightChanges
from explorer.analyses.lens.question import Lens, LensGrid
from explorer.records import codec
from explorer.records.embedding import Embedding, Similarity
from explorer.records.generation import Generation
from explorer.records.heads import Heads, Thumbnails
from explorer.records.inspection import Activity, FirstNonFinite, Settings, Source, TensorStatistics
from explorer.records.model import ModelInfo, Tree
from explorer.records.prediction import OutputText, Prediction
from explorer.records.questions import Question
from explorer.records.report import LoadReport
from explorer.records.scores import Endings, Scores
from explorer.records.state import State
from explorer.records.status import Failure, Farewell, Progress
from explorer.records.tokens import EditedPrompt, Encoding, InsideWord, Tokens, Vocabulary

News = Progress | Failure | Farewell | ModelInfo | Tree | Settings | LoadReport
Answer = (
    News
    | Encoding
    | Tokens
    | InsideWord
    | EditedPrompt
    | Vocabulary
    | Embedding
    | Similarity
    | Attention
    | AttentionMap
    | AttentionShape
    | Arithmetic
    | Heads
    | Thumbnails
    | OutputText
    | Prediction
    | Scores
    | Endings
    | Generation
    | Lens
    | LensGrid
    | Causes
    | Waiting
    | Designs
    | WeightChanges
    | BothAnswers
    | Shifts
    | Activity
    | FirstNonFinite
    | TensorStatistics
    | Source
)

LENGTH = struct.Struct("!Q")


class Reply(Struct, frozen=True):
    question: Question | None
    """None for news about opening the model."""
    answer: Answer
    run_seconds: float | None = None
    """How long the latest forward pass took."""
    memory: int | None = None
    """The bytes that the model's process holds."""


class Hello(Struct, frozen=True):
    folder: bytes
    """The client's working folder."""
    is_command: bool
    state: State | None = None
    """An app's. The server can run its text while the app is still starting."""


class Printed(Struct, frozen=True):
    """For standard output or error. With descriptor 0 the order is done, or `content` says why it failed."""

    descriptor: int
    content: bytes
    is_fatal: bool = False


def frame(message: object) -> bytes:
    body = codec.pack(message)
    return LENGTH.pack(len(body)) + body


def receive(incoming: BinaryIO, kind: Any) -> Any:
    header = incoming.read(LENGTH.size)
    (size,) = LENGTH.unpack(header) if len(header) == LENGTH.size else (0,)
    if not size or len(body := incoming.read(size)) < size:
        raise EOFError
    return codec.unpack(body, kind)
