"""One use of attention in a run, however the model computes it."""

from typing import NamedTuple

import torch
from torch import Tensor

MASKING = -9000.0
"""A score this low was put there to hide its key. The mildest masks in use are -10,000."""

_CHECKED_QUERIES = 8


class Move(NamedTuple):
    """One operation on a query's scores."""

    name: str
    constant: float | None
    """Its other operand, if that is the same for every key."""
    result: Tensor  # (key,)


class Working(NamedTuple):
    """One query in one head, from its vector to its output."""

    query: Tensor  # (width,)
    keys: Tensor  # (key, width)
    moves: tuple[Move, ...]
    """From the product of those two up to the softmax, which is left out."""
    values: Tensor  # (key, value width)
    output: Tensor  # (value width,)


class Call:
    shape: tuple[int, int, int]
    """Heads, queries, keys."""

    @property
    def granule(self) -> int:
        """How many heads it takes no longer to compute than one."""
        return 1

    def is_exact(self, heads: slice) -> bool:
        """Whether our weights × the values give what these heads really output."""
        raise NotImplementedError

    def rows(self, heads: slice, queries: slice) -> tuple[Tensor, Tensor]:
        """The weights (head, query, key), and which are masked (head or 1, query, key).

        Keys at the end that none of these queries can see may be left out.
        """
        raise NotImplementedError

    def working(self, head: int, query: int) -> Working | None:
        """None where the way from the query to its scores can't be followed."""
        raise NotImplementedError

    def buckets(self, head: int) -> Tensor | None:
        """(token, hash round), in a layer that hashes."""
        return None

    def notes(self) -> tuple[str, ...]:
        return ()


def checked_positions(queries: int) -> list[int]:
    """A few rows of the real output are enough to check our weights against."""
    return sorted({index * (queries - 1) // (_CHECKED_QUERIES - 1) for index in range(_CHECKED_QUERIES)})


def reproduces(ours: Tensor, real: Tensor, dtype: torch.dtype) -> bool:
    """Both are (head, checked query, width). Each head is held to its own scale."""
    ours, real = ours.float(), real.float()
    scale = real.nan_to_num(0, 0, 0).abs().amax(dim=(1, 2), keepdim=True)
    close = (ours - real).abs() <= max(1e-3, 4 * torch.finfo(dtype).eps) * scale
    return ours.shape == real.shape and bool((close | ~(ours.isfinite() | real.isfinite())).all())
