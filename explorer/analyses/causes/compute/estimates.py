"""Attribution patching: every effect of a sweep to first order, as gradient · change, from one backward pass."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from explorer.analyses.causes.compute.changes import Changes
from explorer.analyses.causes.compute.metric import Metric
from explorer.analyses.causes.results import Part
from explorer.compat.caching import cached_property
from explorer.compat.torch_internals import map_tensors
from explorer.errors import Unavailable
from explorer.records.inputs import RunId
from explorer.runtime.attention.recorder import Recorder, with_stand_ins_of
from explorer.runtime.capture import Capture
from explorer.runtime.gradients import check_room_for_gradients, gradients_of, gradients_only_for
from explorer.runtime.hooks import EachBlock, Point, Tap


class GradientPass(Capture):
    """The run that a sweep changes, with the metric's gradient. It also serves the exact sweep, which saves a pass.

    Each point gives `values + gate × (new values − values)`, with a gate of zero. So the run is unchanged, and a gate's
    gradient is the estimate of what opening it would do.
    """

    def __init__(self, metric: Metric, run: RunId, changes: Changes, still_wanted: Callable[[], bool]) -> None:
        if metric.name == "kl" and not changes.restores:
            raise Unavailable("The gradient of kl is zero at the text itself.")
        text, self._metric, self._changes = metric.capture, metric, changes
        check_room_for_gradients(text)
        self._gates: list[tuple[Point, Tensor]] = []
        self._slopes: dict[Point, list[float]] = {}
        """A stream's for each position. Any other point's for each column."""
        super().__init__(text.hf, text.task, run, text.decoder_ids, still_wanted, edits=text.edits, upcast=text.upcast)

    def estimate(self, part: Part) -> float:
        points, columns = self._changes.location_of(part)
        chosen = columns if part.position is None else slice(part.position, part.position + 1)
        return sum(sum(self._slopes.get(point, [])[chosen]) for point in points)

    def logits(self, positions: list[int]) -> Tensor:
        return self._metric_logits if positions == self._metric.positions else super().logits(positions)

    def _first_pass(self, record_block: EachBlock, attention: Recorder) -> None:
        metric, name = self._metric, type(self.hf).__name__
        taps = [Tap(point, partial(self._gated, point)) for point in self._changes.points]
        with gradients_only_for(self, lambda *_: False):
            logits = self.forward(metric.positions, taps, each_block=record_block, within=torch.enable_grad)
            gradients = gradients_of(metric.of(logits), [gate for _, gate in self._gates], name)
        for (point, _), gradient in zip(self._gates, gradients, strict=True):
            if not gradient.isfinite().all():
                raise Unavailable(f"{name}'s gradient is NaN or infinite.")
            self._slopes[point] = gradient.flatten().tolist()
        self._metric_logits, self.encoded = logits.detach(), None
        for layer, of_text in zip(self.layers, metric.capture.layers, strict=True):
            layer.output = map_tensors(Tensor.detach, with_stand_ins_of(of_text.output, layer.output))

    @cached_property
    def _last_logits(self) -> Tensor:  # type: ignore[override]
        return self.forward([self.output_length - 1])

    def _gated(self, point: Point, values: Tensor) -> Tensor:
        if not torch.is_grad_enabled():  # those layers' estimates would all be zero
            raise Unavailable(f"{type(self.hf).__name__} runs some of its layers without a gradient.")
        new, own = self._changes.new_values(point), values.detach()
        change = -own if new is None else new.view_as(own) - own
        shape = (*own.shape[:-1], 1) if point.path is None else own.shape[-1:]
        self._gates.append((point, gate := torch.zeros(shape, device=own.device, requires_grad=True)))
        return torch.addcmul(values, gate, change).to(values.dtype)
