"""The records about one kind of attention in a run."""

from collections.abc import Generator
from typing import Any

import torch
from torch import Tensor

from explorer.analyses.attention.compute.all_heads import AllHeads
from explorer.analyses.attention.compute.arithmetic import steps_of
from explorer.analyses.attention.compute.pattern import Pattern
from explorer.analyses.attention.compute.pooling import Pool
from explorer.analyses.attention.compute.scores import HeadScorer
from explorer.analyses.attention.results import (
    Arithmetic,
    Attention,
    AttentionMap,
    HeadId,
    Heads,
    Thumbnails,
    checked_ends,
    index_of,
)
from explorer.compat.caching import cached_property
from explorer.errors import Unavailable
from explorer.records.inputs import Span
from explorer.runtime.attention.interface_call import InterfaceCall
from explorer.runtime.finite import notes_on
from explorer.runtime.jobs import Job
from explorer.runtime.positions import Units
from explorer.runtime.run import Attending

# One column costs as much as the whole matrix, so its neighbours are kept with it.
_BAND = 256
_SMALL_MATRIX = 2048 * 2048


class AttentionRecords:
    def __init__(self, attending: Attending, special: frozenset[int]) -> None:
        self._stack, self._queries, self._keys, self.shape = attending
        self._special, self._notes = special, self.shape.notes
        self._band: tuple[tuple[HeadId, int], Tensor, Tensor] | None = None

    def is_small(self, head: HeadId) -> bool:
        """Whether its whole matrix takes at most a few frames' time. Not if its layer may have to run again."""
        stack = self._stack
        call = stack.calls(head.layer)[0]
        if not isinstance(call, InterfaceCall):
            return False
        heads = stack.heads[head.layer] if head.head is None else call.granule
        return heads * stack.queries * stack.keys <= _SMALL_MATRIX

    def weights(self, head: HeadId, position: int | None, key: int | None) -> Job[Attention]:
        pattern, (queries, keys) = self._pattern(head), self._units(head)
        position, key = checked_ends(self.shape, position, key)
        rows, columns = (
            slice(0, len(units.starts)) if at is None else slice(index := index_of(at, units.starts), index + 1)
            for at, units in ((position, queries), (key, keys))
        )
        if position is None and key is not None:
            first = columns.start // _BAND * _BAND
            if self._band is None or self._band[0] != (head, first):
                self._band = (head, first), *(yield from _gather(pattern, rows, slice(first, first + _BAND)))
            weights, masked = (part[:, columns.start - first, None].clone() for part in self._band[1:])
        else:
            weights, masked = yield from _gather(pattern, rows, columns)
        yield Attention(
            **self._matrix(head, pattern, rows, columns, weights),
            queries=queries.texts[rows],
            keys=keys.texts[columns],
            weights=weights.numpy(),
            masked=masked.numpy(),
        )

    def map(self, head: HeadId, most: tuple[int, int], window: tuple[Span, Span] | None = None) -> Job[AttentionMap]:
        pattern, (queries, keys) = self._pattern(head), self._units(head)
        spans = window or ((0, pattern.shape[0]), (0, pattern.shape[1]))
        rows, columns = (slice(start, min(end, size)) for (start, end), size in zip(spans, pattern.shape, strict=True))
        pool = Pool(1, (rows.stop - rows.start, columns.stop - columns.start), most)
        for block, weights, masked in pattern.blocks(rows.start, rows.stop):
            pool.add(slice(None), block.start - rows.start, weights[None, :, columns], masked[None, :, columns])
            yield None
        cells = pool.cells()[0]
        yield AttentionMap(
            **self._matrix(head, pattern, rows, columns, cells),
            cells=cells.numpy(),
            largest_past_first=float(pool.largest(int(columns.start == 0))),
            ends=([*queries.starts, self._stack.queries][rows.stop], [*keys.starts, self._stack.keys][columns.stop]),
        )

    def arithmetic(self, layer: int, head: int, position: int | None, key: int | None) -> Arithmetic:
        pattern = self._pattern(HeadId(layer, head))
        position, key = checked_ends(self.shape, position, key)
        position = self.shape.default_query if position is None else position
        ((_, (weights,), (masked,)),) = pattern.blocks(position, position + 1)
        call, heads = self._stack.head(layer, head)
        working = call.working(heads.start, position)
        if working is None or len(working.keys) != len(weights):
            name = self._stack.name
            raise Unavailable(f"The arithmetic isn't available for {name}: its scores aren't one product of q and k.")
        key = int(weights.nan_to_num(0).argmax()) if key is None else key
        query, keys, values, output = (
            part.float().cpu() for part in (working.query, working.keys, working.values, working.output)
        )
        return Arithmetic(
            layer=layer,
            head=head,
            kind=self._stack.kind,
            position=position,
            key=key,
            query_label=self._queries.tokens.labels[position],
            key_labels=self._keys.tokens.labels,
            query_vector=query.numpy().copy(),
            key_vector=keys[key].numpy().copy(),
            steps=steps_of(working.moves, weights, masked),
            masked=masked.numpy(),
            value_vector=values[key].numpy().copy(),
            value_norms=values.norm(dim=1).numpy(),
            output=output.numpy().copy(),
            notes=(*self._notes, *self._stack.notes(layer), *notes_on(weights)),
        )

    def heads(self, position: int | None, key: int | None) -> Job[Heads]:
        position, key = checked_ends(self.shape, position, key)
        link = None if key is None else (self.shape.default_query if position is None else position, key)
        labels = link and (self._queries.tokens.labels[link[0]], self._keys.tokens.labels[link[1]])
        return self._all_heads.table(link, labels)

    def thumbnails(self, most: tuple[int, int]) -> Job[Thumbnails]:
        return self._all_heads.thumbnails(most)

    @cached_property
    def _all_heads(self) -> AllHeads:
        stack = self._stack
        return AllHeads(
            stack, HeadScorer(self._keys.ids, self._special, stack.queries, stack.kind != "cross"), self._notes
        )

    def _pattern(self, head: HeadId) -> Pattern:
        queries, keys = self._units(head)
        return Pattern(self._stack, head.layer, head.head, (queries.starts, keys.starts) if head.words else None)

    def _units(self, head: HeadId) -> tuple[Units, Units]:
        return self._queries.units(head.words), self._keys.units(head.words)

    def _matrix(self, head: HeadId, pattern: Pattern, rows: slice, columns: slice, values: Tensor) -> dict[str, Any]:
        queries, keys = self._units(head)
        return {
            "layer": head.layer,
            "head": head.head,
            "kind": self._stack.kind,
            "words": head.words,
            "positions": queries.starts[rows],
            "key_positions": keys.starts[columns],
            "query_labels": queries.labels[rows],
            "key_labels": keys.labels[columns],
            "buckets": None if pattern.buckets is None else pattern.buckets.cpu().numpy().copy(),
            "notes": (*self._notes, *self._stack.notes(head.layer), *notes_on(values)),
        }


def _gather(pattern: Pattern, rows: slice, columns: slice) -> Generator[None, None, tuple[Tensor, Tensor]]:
    weights = torch.empty(rows.stop - rows.start, len(range(pattern.shape[1])[columns]))
    masked = torch.empty(weights.shape, dtype=torch.bool)
    for block, some, hidden in pattern.blocks(rows.start, rows.stop):
        own = slice(block.start - rows.start, block.stop - rows.start)
        weights[own], masked[own] = some[:, columns], hidden[:, columns]
        yield None
    return weights, masked
