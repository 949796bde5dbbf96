"""The positions of a run's stacks, which the cursor moves along."""

from msgspec import Struct

from explorer.records.base import Record
from explorer.records.sites import Kind


class Side(Struct, frozen=True, eq=False):
    """The tokens that ask, or those that are looked at."""

    labels: list[str]
    word_starts: list[int]


class AttentionShape(Record, frozen=True):
    """What one kind of attention had in a run. A config can say otherwise."""

    kind: Kind | None
    heads: list[int]
    """By layer. 0 for a layer without attention."""
    queries: Side
    keys: Side
    default_query: int
    """The first mask, or else the last token."""

    @property
    def first_layer(self) -> int:
        """The first that has attention."""
        return next(layer for layer, heads in enumerate(self.heads) if heads)


class OutputText(Record, frozen=True):
    """The tokens that the head reads: the decoder's, in an encoder-decoder."""

    ids: tuple[int, ...]
    side: Side
    is_being_written: bool = False

    @property
    def is_partial(self) -> bool:
        return self.is_being_written
