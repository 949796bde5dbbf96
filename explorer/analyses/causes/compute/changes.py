"""Runs copies of a text in one batch, each with one part zeroed, or taken from another run."""

from collections.abc import Iterator, Sequence
from functools import partial

from torch import Tensor

from explorer.analyses.causes.results import Part, Parts
from explorer.records.sites import Site
from explorer.runtime.capture import Capture
from explorer.runtime.edits import Location, TensorEdit, taps_of
from explorer.runtime.hooks import Depth, Point, Tap, streams_in
from explorer.runtime.locations import location_in
from explorer.runtime.site_map import LayerSites, site_map_of


def points_in(layer: LayerSites) -> list[Point]:
    """Where its heads and its MLP are."""
    heads = [layer.point("input", one.path) for one in layer.inputs]
    return heads + [layer.point("output", path) for path in layer.mlp]


class Changes:
    def __init__(self, capture: Capture, restores: bool, parts: Parts | None) -> None:
        """If it `restores`, parts are taken from the `capture`'s run. Otherwise they are zeroed."""
        self.layers = site_map_of(capture.hf, capture.run)
        self._indices = {(sites.kind == "decoder", sites.layer): at for at, sites in enumerate(self.layers)}
        self._source, self.restores = capture, restores
        self._taken: dict[Point, Tensor] = {}  # (position, width)
        self.points = [point for sites in self.layers for point in points_in(sites)] if parts != "residual" else []
        """Wherever a part can be changed."""
        if restores and self.points:
            capture.forward([], [Tap(point, partial(self._take, point)) for point in self.points])
        for index in range(len(self.layers)) if restores and parts != "heads" else ():
            streams = self._streams(index)
            self._taken |= {point: stream.reshape(-1, stream.shape[-1]) for point, stream in streams.items()}
            self.points += streams

    def index_of(self, part: Part) -> int:
        """Of its layer, counted through both stacks."""
        return self._indices[part.kind in ("decoder", "cross"), part.layer or 0]

    def first_to_run(self, parts: Sequence[Part]) -> int:
        """The layers before this one give what they gave without the changes."""
        return min(self.index_of(part) + (part.part == "residual") for part in parts)

    def location_of(self, part: Part) -> Location:
        index = self.index_of(part)
        if part.part == "residual":
            return Location(tuple(self._streams(index)))
        return location_in(self.layers[index], _site(part))

    def new_values(self, point: Point) -> Tensor | None:
        """(position, width), or None for zero."""
        return self._taken[point] if self.restores else None

    def logits(self, capture: Capture, parts: Sequence[Part | None], positions: list[int] | None, start: int) -> Tensor:
        """A copy of that run for each part, and for None one that is unchanged. Layers before `start` are replayed."""
        edits, copies = [edit for row, part in enumerate(parts) if part for edit in self._edits(part, row)], len(parts)
        each_block = capture.from_layer(start, copies)
        return capture.forward(positions, taps_of(edits, capture.lengths(copies)), each_block=each_block, copies=copies)

    def _take(self, point: Point, values: Tensor) -> None:
        self._taken[point] = values.reshape(-1, values.shape[-1]).clone()

    def _streams(self, index: int) -> dict[Point, Tensor]:
        depth = Depth(self.layers[index].kind == "decoder", self.layers[index].layer)
        streams = streams_in(self._source.layers[index].output)
        return {Point("output", None, depth, number): stream for number, stream in enumerate(streams)}

    def _edits(self, part: Part, row: int) -> Iterator[TensorEdit]:
        points, columns = self.location_of(part)
        for point in points:
            if (values := self.new_values(point)) is None:
                yield TensorEdit(_site(part), point, columns, row=row)
            else:
                values = values if part.position is None else values[part.position]
                yield TensorEdit(_site(part), point, columns, "replace", values[..., columns], row)


def _site(part: Part) -> Site:
    assert part.part in ("head", "mlp", "residual") and part.layer is not None
    return Site(part.part, part.layer, part.head, part.kind, part.position)
