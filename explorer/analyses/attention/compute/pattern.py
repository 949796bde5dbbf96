"""One head's weights, or the mean of a layer's, between tokens or between words."""

from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import pad

from explorer.runtime.stack import Stack

_CELLS_PER_BLOCK = 1 << 17
_FEWEST_ROWS = 128


def blocks(start: int, end: int, keys: int) -> Iterator[slice]:
    size = rows_per_block(keys)
    return (slice(first, min(first + size, end)) for first in range(start, end, size))


def rows_per_block(keys: int) -> int:
    return max(_FEWEST_ROWS, _CELLS_PER_BLOCK // keys)


class Pattern:
    def __init__(self, stack: Stack, layer: int, head: int | None, words: tuple[list[int], list[int]] | None) -> None:
        """`words` has the first position of each word, among the queries and among the keys."""
        self._stack, self._words = stack, words
        self._parts = stack.parts(layer, 4) if head is None else [stack.head(layer, head)]
        self.shape = (len(words[0]), len(words[1])) if words else (stack.queries, stack.keys)
        self.buckets = None if head is None or words else self._parts[0].call.buckets(self._parts[0].heads.start)

    def blocks(self, start: int, end: int) -> Iterator[tuple[slice, Tensor, Tensor]]:
        """These rows, a few at a time: which they are, their weights, and which of those are masked."""
        for rows in blocks(start, end, self._stack.keys):
            weights, masked = self._of_words(rows, *self._words) if self._words else self._of_tokens(rows)
            yield rows, weights, masked

    def _of_tokens(self, queries: slice) -> tuple[Tensor, Tensor]:
        sums, hidden, heads = [], [], 0
        for call, some in self._parts:
            weights, masked = call.rows(some, queries)
            unseen = (0, self._stack.keys - weights.shape[-1])
            sums.append(pad(weights.sum(dim=0) if len(weights) > 1 else weights[0], unseen).cpu())
            hidden.append(pad(masked.all(dim=0) if len(masked) > 1 else masked[0], unseen, value=True).cpu())
            heads += len(weights)
        if heads == 1:
            return sums[0], hidden[0]
        return torch.stack(sums).sum(dim=0) / heads, torch.stack(hidden).all(dim=0)

    def _of_words(self, rows: slice, query_starts: list[int], key_starts: list[int]) -> tuple[Tensor, Tensor]:
        """Summed over a key's tokens and averaged over a query's, so that a row still adds up to one."""
        edges = [*query_starts, self._stack.queries][rows.start : rows.stop + 1]
        sizes = torch.tensor([end - start for start, end in pairwise(edges)])
        row_of = torch.repeat_interleave(sizes)
        column_of = torch.repeat_interleave(torch.tensor([*key_starts, self._stack.keys]).diff())
        by_row = torch.zeros(2, len(sizes), self._stack.keys)
        for queries in blocks(edges[0], edges[-1], self._stack.keys):
            weights, masked = self._of_tokens(queries)
            own = row_of[queries.start - edges[0] : queries.stop - edges[0]]
            by_row.index_add_(1, own, torch.stack([weights, (~masked).float()]))
        weights, seen = torch.zeros(2, len(sizes), len(key_starts)).index_add_(2, column_of, by_row)
        return weights / sizes[:, None], seen == 0
