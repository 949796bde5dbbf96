"""What goes over the socket: length-prefixed msgpack.

The client sends a ModelSpec, then any number of lists of questions. Each list replaces the one before: it is
everything that the client still wants to know. So the newest question wins, and an empty list cancels. A question
stays open after an answer that is partial.
"""

import struct

from msgspec import Struct

from explorer.records import codec
from explorer.records.attention import Arithmetic, Attention, AttentionMap, AttentionShape
from explorer.records.causes import Causes
from explorer.records.comparison import BothAnswers, Designs, Shifts, Waiting, WeightChanges
from explorer.records.embedding import Embedding, Similarity
from explorer.records.generation import Generation
from explorer.records.heads import Heads, Thumbnails
from explorer.records.inspection import Activity, Fault, Settings, Source, TensorStatistics
from explorer.records.lens import Lens, LensGrid
from explorer.records.model import ModelInfo, Tree
from explorer.records.prediction import OutputText, Prediction
from explorer.records.questions import Question
from explorer.records.report import LoadReport
from explorer.records.scores import Endings, Scores
from explorer.records.status import Failure, Progress
from explorer.records.tokens import Edit, InsideWord, Reading, Tokens, Vocabulary

News = Progress | Failure | ModelInfo | Tree | Settings | LoadReport
Answer = (
    News
    | Reading
    | Tokens
    | InsideWord
    | Edit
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
    | Fault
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


def frame(message: object) -> bytes:
    body = codec.pack(message)
    return LENGTH.pack(len(body)) + body
