"""Carries edits out on the tensors of a pass."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from explorer.errors import ExplorerError, Unavailable, checked_position
from explorer.records.sites import Action, Edit, Site
from explorer.runtime.hooks import Point, Tap


class Location(NamedTuple):
    """Where a site is in one model."""

    points: tuple[Point, ...]
    """The site is their sum: an MLP can be experts and a shared one."""
    columns: slice = slice(None)


class TensorEdit(NamedTuple):
    """An edit at one point of one model."""

    site: Site
    point: Point
    columns: slice
    action: Action = "zero"
    values: Tensor | None = None  # (width,) or (position, width)
    row: int | None = None
    """Of the batch. None is every row."""


@dataclass
class Lengths:
    """How long the texts of a pass are, which says where in a tensor each position is."""

    rows: int
    by_stack: dict[bool, Sequence[int]]
    """Each row's, without its padding: outside the decoder, and in it. Empty for an image."""
    padded: Collection[int] = ()
    """What the model itself has padded the longest to, as Reformer does."""
    reached: set[Point] = field(default_factory=set)
    """The points of the edits that have been carried out."""
    generated: int | None = None
    """In generation, how many tokens the last stack has gained."""

    def by_position(self, values: Tensor) -> Tensor:
        """(row, position, width). Some modules get all rows' tokens as one list."""
        return values.reshape(self.rows, -1, values.shape[-1])

    def first_position(self, site: Site, values: Tensor) -> int:
        """Of a tensor that is `by_position`. With a cache, generation runs only the newest tokens."""
        if not self.by_stack:
            return 0
        count, longest = values.shape[1], max(self.by_stack[site.in_decoder])
        if self.generated is not None and site.in_decoder == max(self.by_stack):
            if count <= longest + self.generated:
                return longest + self.generated - count
        elif count == longest or (count in self.padded and not site.in_decoder):
            return 0
        raise Unavailable(f"In this model, {site} isn't one vector for each token, so it has no positions.")

    def index(self, site: Site, row: int, count: int) -> int:
        """The site's position in a row of `count`. From the start, it can be a token yet to be generated."""
        assert site.position is not None
        if site.position >= 0:
            return site.position
        return checked_position(site.position, self.by_stack[site.in_decoder][row] if self.by_stack else count)


def placed(edit: Edit, location: Location) -> list[TensorEdit]:
    (first, *others), site = location.points, edit.site
    if site.part == "router":
        raise ExplorerError("A router's choice can be read, and not edited.")
    values = None
    if edit.vector:
        values = torch.frombuffer(bytearray(edit.vector.float32), dtype=torch.float32).view(edit.vector.shape)
    zeroed = [] if edit.action == "add" else [TensorEdit(site, point, location.columns) for point in others]
    return [TensorEdit(site, first, location.columns, edit.action, values), *zeroed]


def taps_of(edits: Iterable[TensorEdit], lengths: Lengths) -> list[Tap]:
    """One for each point, so that a tensor is copied once however many edits it has."""
    by_point = defaultdict(list)
    for edit in edits:
        by_point[edit.point].append(edit)
    return [Tap(point, partial(_edited, some, lengths)) for point, some in by_point.items()]


def _edited(edits: Sequence[TensorEdit], lengths: Lengths, values: Tensor) -> Tensor:
    changed = values.clone(memory_format=torch.contiguous_format)
    rows = lengths.by_position(changed)
    lengths.reached.add(edits[0].point)
    for edit in edits:
        for target, new in _targets(edit, rows[..., edit.columns], lengths):
            if new is None:
                target.zero_()
            elif new.shape[-1] != target.shape[-1] or new.ndim > target.ndim:
                width = target.shape[-1]
                raise ExplorerError(f"{edit.site} is {width:,} wide, and its vector has the shape {list(new.shape)}.")
            elif edit.action == "add":
                target.add_(new.to(target))
            else:
                target.copy_(new)
    return changed


def _targets(edit: TensorEdit, rows: Tensor, lengths: Lengths) -> list[tuple[Tensor, Tensor | None]]:
    """The views of `rows` that the edit changes, each with its share of the edit's values."""
    site, values, count = edit.site, edit.values, rows.shape[1]
    chosen = range(len(rows)) if edit.row is None else range(edit.row, edit.row + 1)
    if site.position is not None:
        first = lengths.first_position(site, rows)
        places = ((row, lengths.index(site, row, count) - first) for row in chosen)
        return [(rows[row, at], values) for row, at in places if 0 <= at < count]
    rows = rows[chosen.start : chosen.stop]
    if values is None or values.ndim == 1 or (len(values) == count and lengths.generated is None):
        return [(rows, values)]
    first = lengths.first_position(site, rows)
    values = values[first : first + count]  # positions past its last stay as they are
    return [(rows[:, : len(values)], values)]
