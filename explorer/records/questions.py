"""What can be asked. Questions are hashable values that say everything their answer depends on."""

from typing import Literal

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


Form = Literal["text", "chat", "messages", "ids"]


class Prompt(Struct, frozen=True):
    """What the user gives, before the tokenizer."""

    text: str = ""
    form: Form = "text"
    """How to take `text`: as it is, as a user's message, as a conversation in JSON, or as a list of ids."""
    pair: str | None = None
    bos: bool = False
    special_tokens: bool = True
    decoder_text: str | None = None
    """For an encoder-decoder, in place of its own greedy output."""


class RunId(Struct, frozen=True):
    """Exactly what goes into the model, and where its words are. A text only serves to produce this."""

    ids: tuple[int, ...]
    type_ids: tuple[int, ...] | None = None
    target_ids: tuple[int, ...] | None = None
    """What a decoder is to write, as transformers' `labels`. None leaves that to the model."""
    within_words: tuple[int, ...] = ()
    """The positions of the tokens that go on with the word before them."""


Kind = Literal["encoder", "decoder", "cross"]
"""Which of an encoder-decoder's attentions. Other models have only one, named None."""

Span = tuple[int, int]


class HeadId(Struct, frozen=True):
    layer: int
    head: int | None
    """None for the mean of the layer's heads."""
    kind: Kind | None = None
    words: bool = False


class AskTokens(Struct, frozen=True, tag=True):
    prompt: Prompt
    provisional: bool
    """Asked before transformers' tokenizer had loaded. It makes the later, exact question a new one."""


class AskSteps(Struct, frozen=True, tag=True):
    """Positions here and in AskWord count the whole text's tokens, cut or not."""

    text: AskTokens
    start: int
    end: int


class AskWord(Struct, frozen=True, tag=True):
    text: AskTokens
    position: int


class AskVocabulary(Struct, frozen=True, tag=True):
    provisional: bool


class AskEmbedding(Struct, frozen=True, tag=True):
    run: RunId
    position: int


class AskSimilarity(Struct, frozen=True, tag=True):
    run: RunId
    layer: int
    start: int
    end: int


class AskAttentionShape(Struct, frozen=True, tag=True):
    run: RunId
    kind: Kind | None


class AskAttention(Struct, frozen=True, tag=True):
    """One query's row, or one key's column."""

    run: RunId
    head: HeadId
    position: int | None
    key: int | None


class AskAttentionMap(Struct, frozen=True, tag=True):
    run: RunId
    head: HeadId
    rows: int
    columns: int
    window: tuple[Span, Span] | None
    """The queries and the keys, counted in tokens or in words as `head` says. None for all."""


class AskArithmetic(Struct, frozen=True, tag=True):
    run: RunId
    kind: Kind | None
    layer: int
    head: int
    position: int
    key: int | None


class AskHeads(Struct, frozen=True, tag=True):
    run: RunId
    kind: Kind | None
    link: tuple[int, int] | None


class AskThumbnails(Struct, frozen=True, tag=True):
    run: RunId
    kind: Kind | None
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


AttentionQuestion = AskAttentionShape | AskAttention | AskAttentionMap | AskArithmetic | AskHeads | AskThumbnails
RunQuestion = AttentionQuestion | AskPrediction | AskActivity | AskFault | AskEmbedding | AskSimilarity
WeightsQuestion = RunQuestion | AskTensor
QuickQuestion = AskTokens | AskSteps | AskWord | AskVocabulary | AskSource
"""These need no weights."""
Question = QuickQuestion | WeightsQuestion | AllowDownload


def run_of(question: Question | None) -> RunId | None:
    return question.run if isinstance(question, RunQuestion) else None
