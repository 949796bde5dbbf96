"""Ablation and patching: the metric with each part changed in turn."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

import torch
from torch import Tensor

from explorer.analyses.causes.compute.changes import Changes
from explorer.analyses.causes.compute.estimates import GradientPass
from explorer.analyses.causes.compute.metric import Metric
from explorer.analyses.causes.results import Causes, Effect, Part, Parts, effect_of, share_of
from explorer.compat.caching import cached_property
from explorer.errors import ExplorerError, Unavailable
from explorer.models.devices import memory
from explorer.records.inputs import shared_start
from explorer.runtime.capture import Capture
from explorer.runtime.hooks import streams_in
from explorer.runtime.jobs import Job, in_instalments
from explorer.runtime.memory_estimate import bytes_in_a_batch
from explorer.runtime.site_map import LayerSites

# A larger batch is no quicker for each copy, and takes longer to cancel.
_TOKENS_AT_ONCE = {"cpu": 1024}
_TOKENS_ON_A_GPU = 16384
# These run first, from whichever layers they are in. More would slow the whole sweep.
_LARGEST_FEW = 6
_NO_STREAM = "This model's layers don't pass on just one vector for each token, so no residual stream is patched."
_NO_MLP = "Some layers have no MLP, or none that gives its output in one piece, so those aren't shown."


def heads_and_mlp(sites: LayerSites) -> list[Part]:
    heads = [Part("head", sites.layer, head, kind=one.kind) for one in sites.inputs for head in one.heads]
    return [*heads, Part("mlp", sites.layer, kind=sites.kind)] if sites.mlp else heads


class Sweep:
    def __init__(self, metric: Metric, capture: Capture, changes: Changes, parts: Parts | None) -> None:
        """The `capture` is the run that is changed: the text's for ablation, and the baseline's for patching."""
        self._metric, self._capture, self._changes = metric, capture, changes
        self._layers = changes.layers
        self._unchanged = metric.logits_of(capture) if changes.restores else metric.logits
        self._gap = metric.value - float(metric.of(self._unchanged))
        self._first_difference = shared_start(capture.run.ids, metric.capture.run.ids)
        self._notes: tuple[str, ...] = (
            (_NO_MLP,) if parts != "residual" and not all(sites.mlp for sites in self._layers) else ()
        )
        self._replays: dict[int, bool] = {}
        """By the first layer to run, whether one copy gives the right numbers with the earlier ones replayed."""
        self._effects: dict[Part, Effect] = {}
        with_stream = changes.restores and parts != "heads"
        if with_stream and not self._is_one_stream():
            if parts == "residual":
                raise Unavailable(_NO_STREAM)
            with_stream, self._notes = False, (*self._notes, _NO_STREAM)
        for index, sites in enumerate(self._layers):
            if parts != "residual":
                self._effects |= {part: self._unmeasured(part) for part in heads_and_mlp(sites)}
            if with_stream:
                self._effects |= self._stream(index, sites)

    def job(self) -> Job[Causes]:
        if any(effect.is_estimate for effect in self._effects.values()):
            yield self.so_far()
        yield from in_instalments(self._batches(), self.so_far)

    def so_far(self) -> Causes:
        baseline = self._unchanged if self._changes.restores else None
        return self._metric.record(list(self._effects.values()), baseline, self._notes)

    def _unmeasured(self, part: Part) -> Effect:
        if not isinstance(self._capture, GradientPass):
            return effect_of(part, None)
        value = self._capture.estimate(part)
        return effect_of(part, value, recovered=share_of(value, self._gap), is_estimate=True)

    def _is_one_stream(self) -> bool:
        """Each layer gives one vector for each token, and restoring all of the last one's gives the text's answer."""
        for sites, layer in zip(self._layers, self._capture.layers, strict=True):
            shape = layer.shape
            if layer.is_only_attention or len(shape) != 3 or shape[0] != 1 or not self._is_by_token(sites, shape[1]):
                return False
        last = Part("residual", self._layers[-1].layer, kind=self._layers[-1].kind)
        return any(self._gives(self._metric.logits, last, start) for start in (len(self._layers), 0))

    def _is_by_token(self, sites: LayerSites, positions: int) -> bool:
        return positions == self._length(sites) or (sites.kind != "decoder" and positions in self._capture.text_lengths)

    def _length(self, sites: LayerSites) -> int:
        return self._capture.output_length if sites.kind == "decoder" else self._capture.length

    def _stream(self, index: int, sites: LayerSites) -> dict[Part, Effect]:
        """Where both runs have the same vector, as before the first token that differs, restoring it does nothing."""
        own, clean = (streams_in(capture.layers[index].output) for capture in (self._capture, self._metric.capture))
        by_stream = [(a != b)[0, : self._length(sites)].any(dim=-1) for a, b in zip(own, clean, strict=True)]
        differs = torch.stack(by_stream).any(dim=0).tolist()
        places = {
            Part("residual", sites.layer, None, at, sites.kind): changes
            for at, changes in (*enumerate(differs), (None, any(differs)))
        }
        return {
            part: self._unmeasured(part) if changes else self._effect(part, 0.0, self._unchanged_probability)
            for part, changes in places.items()
        }

    @cached_property
    def _unchanged_probability(self) -> float | None:
        return self._metric.probabilities(self._unchanged)[0]

    def _batches(self) -> Iterator[int]:
        """A batch is of one layer, so that no copy runs a layer before its change. Only the largest few are mixed."""
        left = sorted((part for part, effect in self._effects.items() if not effect.is_exact), key=self._turn)
        if left and isinstance(self._capture, GradientPass):
            self._measure(left[: min(self._batch_size(), _LARGEST_FEW)])
        while left := [part for part in left if not self._effects[part].is_exact]:
            yield len(left)
            layer = self._changes.index_of(left[0])
            self._measure([part for part in left if self._changes.index_of(part) == layer][: self._batch_size()])

    def _turn(self, part: Part) -> tuple[float, int]:
        """The largest estimate first, and without any the last layer, which is the quickest."""
        effect, index = self._effects[part], self._changes.index_of(part)
        if not effect.is_estimate or part.is_whole_stream:
            return 0, -index
        # These two are often the largest of all, and too large a change for a gradient to show.
        if index == 0 and (part.part == "mlp" or part.position == self._first_difference):
            return -math.inf, 0
        return -abs(effect.value or 0), -index

    def _measure(self, parts: Sequence[Part]) -> None:
        metric = self._metric
        control, logits = self._logits_with(parts)
        values = (metric.of(logits, len(parts)) - metric.of(control)).tolist()
        for part, value, probability in zip(parts, values, metric.probabilities(logits, len(parts)), strict=True):
            self._effects[part] = self._effect(part, value, probability)

    def _effect(self, part: Part, value: float, probability: float | None) -> Effect:
        return effect_of(part, value, probability=probability, recovered=share_of(value, self._gap))

    def _logits_with(self, parts: Sequence[Part]) -> tuple[Tensor, Tensor]:
        """An unchanged copy's, and each part's. The former must be the run's own, or a plainer way is tried."""
        first = self._changes.first_to_run(parts)
        for start in (first, 0) if len(parts) > 1 else ():
            with suppress(ExplorerError):
                # Neither first nor last, so that it shows up a hook of the user's that only changes such a row.
                rows = self._logits([parts[0], None, *parts[1:]], start).split(len(self._unchanged))
                if self._metric.agree(rows[1], self._unchanged):
                    return rows[1], torch.cat([rows[0], *rows[2:]])
        if first not in self._replays:
            self._replays[first] = self._gives(self._unchanged, None, first)
        start = first if self._replays[first] else 0
        return self._unchanged, torch.cat([self._logits([part], start) for part in parts])

    def _logits(self, parts: Sequence[Part | None], start: int) -> Tensor:
        return self._changes.logits(self._capture, parts, self._metric.positions, start)

    def _gives(self, expected: Tensor, part: Part | None, start: int) -> bool:
        """Some models fail when their layers are replayed."""
        try:
            return self._metric.agree(self._logits([part], start), expected)
        except ExplorerError:
            if not start:
                raise
            return False

    def _batch_size(self) -> int:
        """Beside the unchanged copy."""
        capture, device = self._capture, memory.input_device(self._capture.hf)
        tokens = max(capture.length, capture.output_length)
        width = capture.layers[0].shape[-1]
        heads = max((one.heads.stop for sites in self._layers for one in sites.inputs), default=1)
        fits = memory.free_memory(device) // 4 // bytes_in_a_batch(tokens, width, heads)
        return max(min(fits, _TOKENS_AT_ONCE.get(device.type, _TOKENS_ON_A_GPU) // tokens) - 1, 1)
