"""How likely a model finds a text, token by token, and its possible endings."""

from msgspec import Struct

from explorer.analyses.attention.results import Side
from explorer.records.base import Record
from explorer.records.inputs import Span
from explorer.records.prediction import Candidate


class Loss(Struct, frozen=True):
    span: Span
    """The positions of the tokens that count."""
    loss: float
    perplexity: float


class Track(Struct, frozen=True):
    """One candidate, from position to position or from layer to layer."""

    id: int
    text: str
    label: str
    probability: list[float | None]
    logit: list[float | None]
    rank: list[int | None]


class Scores(Record, frozen=True):
    """The lists have an entry for each token. The first is None, since nothing comes before it."""

    ids: tuple[int, ...]
    tokens: Side
    surprisal: list[float | None]
    rank: list[int | None]
    entropy: list[float | None]
    tracked: list[Track]
    loss: float | None = None
    perplexity: float | None = None
    reply: Loss | None = None
    """Of a conversation's final assistant turn, or of what was generated."""

    @property
    def is_partial(self) -> bool:
        return len(self.surprisal) < len(self.ids)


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
