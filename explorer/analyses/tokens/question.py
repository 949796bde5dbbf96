"""Questions about a text's tokens and their vectors."""

from typing import Annotated

from explorer.records.base import Array, Record
from explorer.records.options import Option, Position
from explorer.records.questions import Needs, Question, RunQuestion


class AskTokens(Question, frozen=True):
    """Print each step from the text to its ids. Needs no weights."""

    position: Position = None
    embedding: Annotated[bool, Option("Also the token's vectors. This loads the weights.")] = False
    computed_in = ".steps"

    @property
    def needs(self) -> Needs:
        return "weights" if self.embedding else "tokenizer"


class AskSteps(Question, frozen=True):
    """Positions here and in AskWord count the whole text's tokens, cut or not."""

    start: int
    end: int
    computed_in = ".steps"
    is_quick = True


class AskWord(Question, frozen=True):
    position: int
    computed_in = ".steps"
    is_quick = True


class AskEmbedding(RunQuestion, frozen=True):
    position: int
    neighbours: int = 10


class AskSimilarity(RunQuestion, frozen=True):
    layer: int
    start: int
    end: int | None


class Similarity(Record, frozen=True):
    """Cosines between a stretch of the text's tokens, in one layer's output."""

    layer: int
    first: int
    labels: list[str]
    cells: Array  # (token, token)
    closest: list[tuple[int, str, float]]
    """For each of these tokens, the position, label and cosine of the most alike other one in the whole text."""
