"""Runs copies of a text in one batch, each with one part of one layer zeroed, or taken from another run."""

from collections.abc import Iterator, Sequence
from functools import partial

from torch import Tensor

from explorer.analyses.causes.results import Part
from explorer.records.sites import Site
from explorer.runtime.capture import Capture
from explorer.runtime.edits import TensorEdit, taps_of
from explorer.runtime.hooks import Depth, Point, Tap, streams_in
from explorer.runtime.locations import location_in
from explorer.runtime.site_map import LayerSites


def points_in(layer: LayerSites) -> list[Point]:
    """Where its heads and its MLP are."""
    heads = [layer.point("input", one.path) for one in layer.inputs]
    return heads + [layer.point("output", path) for path in layer.mlp]


class Changes:
    def __init__(self, capture: Capture, layer: LayerSites, index: int, source: Capture | None) -> None:
        """`index` counts through both stacks. Parts are taken from the `source`, or without one zeroed."""
        self._capture, self._layer, self._index, self._source = capture, layer, index, source
        self._taken: dict[Point, Tensor] = {}  # (position, width)
        self.replays: bool | None = None
        """Whether one copy gives the right numbers with the earlier layers replayed, once that has been tried."""
        if source:
            source.replay([0], index, [Tap(point, partial(self._take, point)) for point in points_in(layer)])

    def logits(self, parts: Sequence[Part | None], positions: list[int] | None, replay: bool) -> Tensor:
        """A copy for each part, and for None one that is unchanged. With `replay`, earlier layers don't run."""
        capture, copies = self._capture, len(parts)
        edits = [edit for row, part in enumerate(parts) if part for edit in self._edits(part, row)]
        start = self._index + ({part.part for part in parts if part} == {"residual"})
        each_block = capture.from_layer(start if replay else 0, copies)
        return capture.forward(positions, taps_of(edits, capture.lengths(copies)), each_block=each_block, copies=copies)

    def _take(self, point: Point, values: Tensor) -> None:
        self._taken[point] = values.reshape(-1, values.shape[-1]).clone()

    def _edits(self, part: Part, row: int) -> Iterator[TensorEdit]:
        assert part.part in ("head", "mlp", "residual")
        site = Site(part.part, self._layer.layer, part.head, part.kind or self._layer.kind, part.position)
        if part.part == "residual" and self._source:
            for index, stream in enumerate(streams_in(self._source.layers[self._index].output)):
                point = Point("output", None, Depth(site.in_decoder, site.layer), index)
                values = stream[0] if part.position is None else stream[0, part.position]
                yield TensorEdit(site, point, slice(None), "replace", values, row)
            return
        points, columns = location_in(self._layer, site)
        for point in points:
            if self._source:
                yield TensorEdit(site, point, columns, "replace", self._taken[point][:, columns], row)
            else:
                yield TensorEdit(site, point, columns, row=row)
