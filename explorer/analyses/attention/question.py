"""Questions about one head and about all heads, and the view's options."""

from typing import Annotated, Self, get_args

from explorer.analyses.attention.results import HeadId, Score, scores_of
from explorer.errors import ExplorerError
from explorer.records.analysis import ViewOptions
from explorer.records.inputs import RunId, Span
from explorer.records.options import HEAD, LAYER, AttentionKind, KeyPosition, Option, Position
from explorer.records.questions import RunQuestion
from explorer.records.sites import Kind

Words = Annotated[bool, Option("Between whole words, not tokens.")]
Mean = Annotated[bool, Option("The mean of the layer's heads.")]
WithArithmetic = Annotated[bool, Option("Each step from one query to its output.")]


class AttentionOptions(ViewOptions, frozen=True):
    mean: Mean = False
    words: Words = False
    without_sink: Annotated[bool, Option("Scale without the first token.")] = False


class AskAttention(RunQuestion, frozen=True):
    """Print one head's attention, and where one token looks. With --key alone, what looks at that token."""

    layer: Annotated[int | None, LAYER] = None
    head: Annotated[int | None, HEAD] = None
    position: Position = None
    key: KeyPosition = None
    kind: AttentionKind = None
    words: Words = False
    mean: Mean = False
    arithmetic: WithArithmetic = False

    @classmethod
    def of(cls, run: RunId, head: HeadId, position: int | None, key: int | None) -> Self:
        return cls(run, head.layer, head.head, position, key, head.kind, head.words, mean=head.head is None)

    def head_id(self, first_layer: int = 0) -> HeadId:
        layer = first_layer if self.layer is None else self.layer
        return HeadId(layer, None if self.mean else self.head or 0, self.kind, self.words)

    def check(self) -> None:
        if self.arithmetic and (self.words or self.mean):
            raise ExplorerError("The arithmetic is of one token in one head, so it can't go with --words or --mean.")
        if self.mean and self.head is not None:
            raise ExplorerError("--mean is of all the layer's heads, so it can't go with --head.")


class AskArithmetic(AskAttention, frozen=True):
    """A kind of its own, so that the app can keep its answer beside the weights."""


class AskAttentionMap(RunQuestion, frozen=True):
    head: HeadId
    rows: int
    columns: int
    window: tuple[Span, Span] | None = None
    """The queries and the keys, counted in tokens or in words as `head` says. None for all."""


class AskHeads(RunQuestion, frozen=True):
    """Print every head's scores. With --key, also each head's attention from one token to that one."""

    kind: AttentionKind = None
    position: Position = None
    key: KeyPosition = None
    sort: Annotated[Score | None, Option(f"Largest first, by {', '.join(get_args(Score))}.", metavar="SCORE")] = None
    grid: Annotated[bool, Option("A thumbnail of each head, not the table.")] = False

    def check(self) -> None:
        if self.key is None and (self.sort == "link" or self.position is not None):
            raise ExplorerError("A link goes from --position to --key. Give --key too.")
        if self.grid and (self.sort or self.key is not None):
            raise ExplorerError("The grid has no scores, so it can't go with --sort or --key.")
        if self.sort and self.sort not in scores_of(self.kind, linked=True):
            raise ExplorerError(f"Cross attention is between two texts, so it has no {self.sort} to sort by.")


class AskThumbnails(RunQuestion, frozen=True):
    kind: Kind | None
    rows: int
    columns: int
