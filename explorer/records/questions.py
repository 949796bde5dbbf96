"""What can be asked. Questions are hashable values that say everything their answer depends on."""

from msgspec import Struct

from explorer.analyses.causes.results import Aim
from explorer.records.inputs import Choice, HeadId, Method, Other, Parts, Prompt, RunId, Sampling, Span
from explorer.records.sites import Kind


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


class AskEdit(Struct, frozen=True, tag=True):
    """The prompt that has this id at this position, which may be just past the end."""

    text: AskTokens
    position: int
    id: int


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


class AskOutputText(Struct, frozen=True, tag=True):
    run: RunId


class AskPrediction(Struct, frozen=True, tag=True):
    run: RunId
    position: int | None
    top: int
    tracked: tuple[Choice, ...] = ()
    sampling: Sampling | None = None


class AskMasks(Struct, frozen=True, tag=True):
    run: RunId
    top: int


class AskScores(Struct, frozen=True, tag=True):
    run: RunId
    tracked: tuple[Choice, ...]


class AskEndings(Struct, frozen=True, tag=True):
    run: RunId
    endings: tuple[str, ...]


class AskGeneration(Struct, frozen=True, tag=True):
    run: RunId
    sampling: Sampling
    count: int
    drawn: int
    """How many steps came before, so that the seed's sequence goes on from there."""


class AskLens(Struct, frozen=True, tag=True):
    run: RunId
    position: int
    top: int
    tracked: tuple[Choice, ...]


class AskLensGrid(Struct, frozen=True, tag=True):
    run: RunId
    start: int
    end: int


class AskCauses(Struct, frozen=True, tag=True):
    run: RunId
    method: Method
    aim: Aim
    baseline: Prompt | None = None
    parts: Parts | None = None


class AskDesigns(Struct, frozen=True, tag=True):
    other: Other


class AskWeightChanges(Struct, frozen=True, tag=True):
    other: Other


class AskBothAnswers(Struct, frozen=True, tag=True):
    run: RunId
    other: Other
    prompt: Prompt
    position: int


class AskShifts(Struct, frozen=True, tag=True):
    run: RunId
    other: Other
    prompt: Prompt


class AskActivity(Struct, frozen=True, tag=True):
    run: RunId
    module: str
    position: int
    layer: int


class AskNonFinite(Struct, frozen=True, tag=True):
    run: RunId


class AskTensor(Struct, frozen=True, tag=True):
    name: str
    rows: int
    columns: int


class AskSource(Struct, frozen=True, tag=True):
    module: str


class AskToSave(Struct, frozen=True, tag=True):
    """The whole of something of which the screen has a part. Both answers are then kept."""

    question: "AskAttention | AskTokens | AskHeads | AskLens"


class AllowDownload(Struct, frozen=True, tag=True):
    """The user's yes to a large download. It has no answer."""


AttentionQuestion = AskAttentionShape | AskAttention | AskAttentionMap | AskArithmetic | AskHeads | AskThumbnails
OutputQuestion = AskOutputText | AskPrediction | AskMasks | AskScores | AskEndings | AskLens | AskLensGrid
RunQuestion = (
    AttentionQuestion
    | OutputQuestion
    | AskGeneration
    | AskCauses
    | AskBothAnswers
    | AskShifts
    | AskActivity
    | AskNonFinite
    | AskEmbedding
    | AskSimilarity
)
CompareQuestion = AskDesigns | AskWeightChanges | AskBothAnswers | AskShifts
WeightsQuestion = RunQuestion | AskTensor | AskDesigns | AskWeightChanges | AskToSave
QuickQuestion = AskTokens | AskSteps | AskWord | AskEdit | AskVocabulary | AskSource
"""These need no weights."""
Question = QuickQuestion | WeightsQuestion | AllowDownload


def run_of(question: Question | None) -> RunId | None:
    question = question.question if isinstance(question, AskToSave) else question
    return question.run if isinstance(question, RunQuestion) else None
