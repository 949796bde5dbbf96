"""What can be asked. Questions are hashable values that say everything their answer depends on."""

from msgspec import Struct


class ModelSpec(Struct, frozen=True):
    """Which model to open, and how."""

    name: str
    revision: str | None = None
    device: str = "cpu"
    dtype: str | None = None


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


RunQuestion = AskAttention | AskAttentionMap | AskPrediction
Question = AskTokens | RunQuestion
