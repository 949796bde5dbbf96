"""Questions about what a model outputs, and the view's options."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Struct

from explorer.errors import ExplorerError
from explorer.records.analysis import ViewOptions
from explorer.records.base import Record, Row, rows_of
from explorer.records.generation import Generation, check_new_tokens
from explorer.records.inputs import Sampling
from explorer.records.options import GENERATION, Option, Position, Top, Tracked
from explorer.records.prediction import Candidate
from explorer.records.questions import RunQuestion

NEW_TOKENS = 100

MaxNewTokens = Annotated[int, Option("The most tokens to write.", GENERATION)]
Continuations = Annotated[tuple[str, ...], Option("Rank continuations. Give it once for each.", metavar="TEXT")]


class PredictOptions(ViewOptions, frozen=True):
    ending: Continuations = ()
    max_new_tokens: MaxNewTokens = NEW_TOKENS

    def check(self) -> None:
        check_new_tokens(self.max_new_tokens)


class AskPrediction(RunQuestion, frozen=True):
    """Print what the model's head outputs: next tokens, each mask's fillers, labels or answers."""

    position: Position = None
    top: Top = 10
    track: Tracked = ()
    sampling: Sampling | None = None
    """Also what generation would make of each distribution."""
    loss: bool = True
    """It takes the logits of every position."""


class AskMasks(AskPrediction, frozen=True):
    """A kind of its own, so that the app can keep its answer beside the cursor's prediction."""


class AskScores(RunQuestion, frozen=True):
    """Print each token's surprisal, with the loss and the perplexity. With --ending, rank continuations."""

    track: Tracked = ()
    ending: Continuations = ()

    def check(self) -> None:
        if self.ending and self.track:
            raise ExplorerError("--track follows a token along the text, so it can't go with --ending.")


class AskEndings(AskScores, frozen=True):
    is_slow = True

    def check(self) -> None:
        if not self.ending:
            raise ExplorerError("Give a list of endings.")


class AskGeneration(RunQuestion, frozen=True):
    """Print what the model writes, why it ended, and the settings in force."""

    sampling: Sampling
    max_new_tokens: MaxNewTokens = NEW_TOKENS
    top: Top = 10
    drawn: int | None = None
    """Where these are some steps among others, how many came before. The seed's sequence goes on from there."""
    is_slow = True

    def check(self) -> None:
        check_new_tokens(self.max_new_tokens)

    def status(self, so_far: Record) -> str:
        assert isinstance(so_far, Generation)
        return f"generating · {len(so_far.steps):,} of at most {self.max_new_tokens:,} tokens"


class Ending(Struct, frozen=True):
    text: str
    tokens: list[Candidate]
    log_probability: float
    mean_log_probability: float
    share: float
    """Of the probability that all these endings have together."""


class Endings(Record, frozen=True):
    endings: list[Ending]
    """Likeliest first."""

    def table(self) -> Iterator[Row]:
        return rows_of(self.endings, "text log_probability mean_log_probability share")
