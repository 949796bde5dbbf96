"""How far each tensor has moved."""

import math
from collections.abc import Iterator

from explorer.analyses.compare.compute.tensors import Entry, Tensors
from explorer.analyses.compare.results import TensorChange, Unmatched, WeightChanges
from explorer.runtime.jobs import Job, in_instalments

_VALUES_AT_ONCE = 1 << 18
_NOT_FINITE = "Some changes have no figure: the first model's tensor is all zeros, or one holds NaN or infinity."


def weight_changes(
    a: Tensors, b: Tensors, tied: tuple[list[tuple[str, str]], list[tuple[str, str]]]
) -> Job[WeightChanges]:
    """`tied` has each model's pairs of names for one tensor, of which a file may hold either or both."""
    a, b = _with_twins(a, tied[0], b), _with_twins(b, tied[1], a)
    pairs = [(a[key], b[key]) for key in a if key in b and a[key].shape == b[key].shape]
    added = [Unmatched(entry.name, None, entry.shape) for key, entry in b.items() if key not in a]
    missing = [Unmatched(entry.name, entry.shape, None) for key, entry in a.items() if key not in b]
    reshaped = [
        Unmatched(a[key].name, a[key].shape, b[key].shape) for key in a if key in b and a[key].shape != b[key].shape
    ]
    changes: list[TensorChange] = []

    def compare() -> Iterator[int]:
        for pair in pairs:
            changes.append(_change(*pair))
            if len(changes) < len(pairs):
                yield len(changes)

    def so_far() -> WeightChanges:
        notes = (_NOT_FINITE,) if any(not math.isfinite(change.relative_change) for change in changes) else ()
        return WeightChanges(list(changes), added, missing, reshaped, len(pairs), notes=notes)

    return in_instalments(compare(), so_far)


def _with_twins(own: Tensors, tied: list[tuple[str, str]], other: Tensors) -> Tensors:
    twins = [*tied, *((second, first) for first, second in tied)]
    return own | {
        name: own[twin]._replace(name=other[name].name)
        for name, twin in twins
        if name in other and name not in own and twin in own
    }


def _change(a: Entry, b: Entry) -> TensorChange:
    size = moved = 0.0
    for first, second in zip(*(entry.read().flatten().split(_VALUES_AT_ONCE) for entry in (a, b)), strict=True):
        first = first.cpu().double()  # in two steps, since Apple's GPU has no float64
        difference = second.cpu().double() - first
        size, moved = size + float(first @ first), moved + float(difference @ difference)
    norm, distance = math.sqrt(size), math.sqrt(moved)
    return TensorChange(a.name, distance / norm if norm else math.inf if distance else 0.0, a.shape, norm, distance)
