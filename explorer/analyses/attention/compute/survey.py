"""Goes through every head once, a block of rows at a time, and keeps only its scores and a thumbnail."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import NamedTuple

import torch
from torch import Tensor

from explorer.analyses.attention.compute.pattern import blocks, rows_per_block
from explorer.analyses.attention.compute.pooling import Pool
from explorer.analyses.attention.compute.scores import SCORES, HeadScorer
from explorer.errors import Unavailable
from explorer.runtime.stack import Stack

THUMBNAIL = 32
_CELLS_PER_STEP = 1 << 21


class Summary(NamedTuple):
    scores: list[dict[str, float | None]]
    thumbnails: Tensor  # (head, row, column)
    largest_past_first: Tensor  # (head,)


class Survey:
    def __init__(self, stack: Stack, scorer: HeadScorer) -> None:
        self.layers: list[Summary | str | None] = []
        """Those that are done: a summary, why there is none, or None for a layer without attention."""
        self._stack, self._scorer = stack, scorer
        self._current: Generator[None, None, Summary] | None = None

    def steps(self) -> Iterator[None]:
        """Small steps, from wherever the last caller stopped."""
        while (layer := len(self.layers)) < len(self._stack.heads):
            if not self._stack.heads[layer]:
                self.layers.append(None)
                continue
            # Put back only after a step that went well: one that fails leaves its layer to be begun again.
            current, self._current = self._current or _summarise(self._stack, self._scorer, layer), None
            try:
                next(current)
                self._current = current
            except StopIteration as end:
                self.layers.append(end.value)
            except Unavailable as reason:
                self.layers.append(str(reason))
            yield


def _summarise(stack: Stack, scorer: HeadScorer, layer: int) -> Generator[None, None, Summary]:
    heads, rows = stack.heads[layer], min(rows_per_block(stack.keys), stack.queries)
    parts = stack.parts(layer, _CELLS_PER_STEP // (rows * stack.keys))
    pool = Pool(heads, (stack.queries, stack.keys), (THUMBNAIL, THUMBNAIL))
    sums = torch.zeros(heads, len(SCORES), dtype=torch.float64)
    for queries in blocks(0, stack.queries, stack.keys):
        first = 0
        for call, some in parts:
            weights, masked = call.rows(some, queries)
            own = slice(first, first := first + len(weights))
            sums[own] += scorer.sums(weights, queries)
            pool.add(own, queries.start, weights, masked)
        yield
    return Summary(scorer.means(sums), pool.cells(), pool.largest(1))


def links(stack: Stack, layer: int, query: int, key: int) -> list[float]:
    """Each head's weight from one token to another. Empty for a layer that can't be shown."""
    found: list[float] = []
    with suppress(Unavailable):
        for call, heads in stack.parts(layer, stack.heads[layer]):
            weights, _ = call.rows(heads, slice(query, query + 1))
            found += weights[:, 0, key].tolist() if key < weights.shape[2] else [0.0] * len(weights)
    return found
