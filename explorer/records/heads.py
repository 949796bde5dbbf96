"""All heads at once. On a long text these come a layer at a time."""

from typing import Literal, get_args

from msgspec import Struct

from explorer.records.base import Array, Record
from explorer.records.sites import Kind

Score = Literal[
    "entropy",
    "distance",
    "previous_token",
    "same_token",
    "first_token",
    "special_tokens",
    "duplicate_token",
    "induction",
    "link",
]


def scores_of(kind: Kind | None, linked: bool) -> list[Score]:
    """Cross attention has only those that don't compare two places, and a link needs a chosen token."""
    across = ("entropy", "first_token", "special_tokens", "link")
    return [name for name in get_args(Score) if (kind != "cross" or name in across) and (linked or name != "link")]


class HeadScores(Struct, frozen=True):
    """Each is a mean over the queries that it applies to, and None where there are none."""

    layer: int
    head: int
    entropy: float | None = None
    distance: float | None = None
    previous_token: float | None = None
    same_token: float | None = None
    first_token: float | None = None
    special_tokens: float | None = None
    duplicate_token: float | None = None
    induction: float | None = None
    link: float | None = None


class Surveyed(Record, frozen=True, kw_only=True):
    kind: Kind | None
    layers: int
    layers_done: int

    @property
    def is_partial(self) -> bool:
        return self.layers_done < self.layers


class Heads(Surveyed, frozen=True, kw_only=True):
    heads: list[HeadScores]
    link: tuple[int, int] | None = None
    """The query and the key that each head's `link` is the weight between."""
    link_labels: tuple[str, str] | None = None


class Thumbnails(Surveyed, frozen=True, kw_only=True):
    heads: list[int]
    cells: list[Array | None]
    """By layer, (head, row, column) as in an AttentionMap. None where there is nothing to show, or not yet."""
    largest_past_first: list[Array | None]  # by layer, (head,)
