"""What can be asked. Questions are hashable values that say everything their answer depends on."""

from msgspec import Struct


class ModelSpec(Struct, frozen=True):
    """Which model to open, and how."""

    name: str
    revision: str | None = None
    device: str = "cpu"
    dtype: str | None = None
    tokenizer: str | None = None
    base: str | None = None
    random_weights: bool = False
    trust_remote_code: bool = False


class RunId(Struct, frozen=True):
    """Exactly what goes into the model. A text only serves to produce this."""

    ids: tuple[int, ...]
    type_ids: tuple[int, ...] | None = None


class AskTokens(Struct, frozen=True, tag=True):
    text: str
    provisional: bool
    """Asked before transformers' tokenizer had loaded. It makes the later, exact question a new one."""


class AskAttention(Struct, frozen=True, tag=True):
    run: RunId
    layer: int
    head: int
    position: int


class AskAttentionMap(Struct, frozen=True, tag=True):
    run: RunId
    layer: int
    head: int
    rows: int
    columns: int


class AskPrediction(Struct, frozen=True, tag=True):
    run: RunId
    position: int
    top: int


class AskActivity(Struct, frozen=True, tag=True):
    run: RunId
    module: str
    position: int
    layer: int


class AskFault(Struct, frozen=True, tag=True):
    run: RunId


class AskTensor(Struct, frozen=True, tag=True):
    name: str
    rows: int
    columns: int


class AskSource(Struct, frozen=True, tag=True):
    module: str


class AllowDownload(Struct, frozen=True, tag=True):
    """The user's yes to a large download. It has no answer."""


RunQuestion = AskAttention | AskAttentionMap | AskPrediction | AskActivity | AskFault
WeightsQuestion = RunQuestion | AskTensor
QuickQuestion = AskTokens | AskSource
"""These need no weights."""
Question = QuickQuestion | WeightsQuestion | AllowDownload


def run_of(question: Question | None) -> RunId | None:
    return question.run if isinstance(question, RunQuestion) else None
