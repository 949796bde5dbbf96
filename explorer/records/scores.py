"""How likely a model finds a text, token by token."""

import math
from collections.abc import Iterator

from msgspec import Struct

from explorer.records.base import Record, Row, numbered
from explorer.records.inputs import Span
from explorer.records.positions import Side


class Loss(Struct, frozen=True):
    span: Span
    """The positions of the tokens that count."""
    loss: float
    perplexity: float


def perplexity_of(loss: float) -> float:
    return math.inf if loss > 700 else math.exp(loss)  # exp would overflow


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

    def table(self) -> Iterator[Row]:
        columns = {"id": self.ids, "label": self.tokens.labels, "surprisal": self.surprisal}
        columns |= {"rank": self.rank, "entropy": self.entropy}
        columns |= {f"probability_{track.id}": track.probability for track in self.tracked}
        rows = (dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True))
        return numbered("position", rows)
