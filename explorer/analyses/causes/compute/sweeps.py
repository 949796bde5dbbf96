"""Ablation and patching: the metric with each part changed in turn."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import torch
from torch import Tensor

from explorer.analyses.causes.compute.changes import Changes
from explorer.analyses.causes.compute.metric import Metric
from explorer.analyses.causes.results import Causes, Effect, Part, Parts, effect_of, share_of
from explorer.errors import ExplorerError, Unavailable
from explorer.models.devices import memory
from explorer.runtime.capture import Capture
from explorer.runtime.hooks import tensors_in
from explorer.runtime.jobs import Job, in_instalments
from explorer.runtime.site_map import LayerSites, site_map_of

# A larger batch is no quicker for each copy, and takes longer to cancel.
_TOKENS_AT_ONCE = {"cpu": 1024}
_TOKENS_ON_A_GPU = 16384
_NO_STREAM = "This model's layers don't pass on just one vector for each token, so no residual stream is patched."
_NO_MLP = "Some layers have no MLP, or none that gives its output in one piece, so those aren't shown."


def heads_and_mlp(sites: LayerSites) -> list[Part]:
    heads = [Part("head", sites.layer, head, kind=one.kind) for one in sites.inputs for head in one.heads]
    return [*heads, Part("mlp", sites.layer, kind=sites.kind)] if sites.mlp else heads


class Sweep:
    def __init__(self, metric: Metric, baseline: Capture | None = None, parts: Parts | None = None) -> None:
        """Without a `baseline`, parts are zeroed. With one, they are restored in it."""
        self._metric, self._clean = metric, metric.capture if baseline else None
        self._capture = capture = baseline or metric.capture
        self._layers = site_map_of(capture.hf, capture.run)
        self._unchanged = metric.logits_of(baseline) if baseline else metric.logits
        self._gap = metric.value - float(metric.of(self._unchanged))
        self._notes: tuple[str, ...] = (
            (_NO_MLP,) if parts != "residual" and not all(sites.mlp for sites in self._layers) else ()
        )
        self._effects: dict[Part, Effect] = {}
        self._to_run: list[list[Part]] = []
        with_stream = baseline is not None and parts != "heads"
        if with_stream and not self._is_one_stream():
            if parts == "residual":
                raise Unavailable(_NO_STREAM)
            with_stream, self._notes = False, (*self._notes, _NO_STREAM)
        for index, sites in enumerate(self._layers):
            own = heads_and_mlp(sites) if parts != "residual" else []
            self._effects |= {part: effect_of(part, None) for part in own}
            self._to_run.append(own + (self._stream(index, sites) if with_stream else []))

    def job(self) -> Job[Causes]:
        return in_instalments(self._batches(), self._so_far)

    def _is_one_stream(self) -> bool:
        """Each layer gives one vector for each token, and restoring all of the last one's gives the text's answer."""
        for sites, layer in zip(self._layers, self._capture.layers, strict=True):
            shape = layer.shape
            if layer.is_only_attention or len(shape) != 3 or shape[0] != 1 or not self._is_by_token(sites, shape[1]):
                return False
        last = Changes(self._capture, self._layers[-1], len(self._layers) - 1, self._clean)
        return self._metric.agree(self._logits_with(last, [Part("residual")])[1], self._metric.logits)

    def _is_by_token(self, sites: LayerSites, positions: int) -> bool:
        return positions == self._length(sites) or (sites.kind != "decoder" and positions in self._capture.text_lengths)

    def _length(self, sites: LayerSites) -> int:
        return self._capture.output_length if sites.kind == "decoder" else self._capture.length

    def _stream(self, index: int, sites: LayerSites) -> list[Part]:
        """Where both runs have the same vector, as before the first token that differs, restoring it does nothing."""
        assert self._clean is not None
        own, clean = (list(tensors_in(capture.layers[index].output)) for capture in (self._capture, self._clean))
        pairs = [(a, b) for a, b in zip(own, clean, strict=True) if a.shape == own[0].shape]
        differs = torch.stack([(a != b)[0, : self._length(sites)].any(dim=-1) for a, b in pairs]).any(dim=0).tolist()
        places = {
            Part("residual", sites.layer, None, at, sites.kind): changes
            for at, changes in (*enumerate(differs), (None, any(differs)))
        }
        (probability,) = self._metric.probabilities(self._unchanged)
        for part, changes in places.items():
            self._effects[part] = effect_of(part, None) if changes else self._effect(part, 0.0, probability)
        return [part for part, changes in places.items() if changes]

    def _batches(self) -> Iterator[int]:
        """From the last layer back, since those are the quickest."""
        for index in reversed(range(len(self._layers))):
            if not (left := self._to_run[index]):
                continue
            changes = Changes(self._capture, self._layers[index], index, self._clean)
            while left:
                size = self._batch_size()
                some, left = left[:size], left[size:]
                self._measure(changes, some)
                if remaining := sum(effect.value is None for effect in self._effects.values()):
                    yield remaining

    def _measure(self, changes: Changes, parts: Sequence[Part]) -> None:
        metric = self._metric
        control, logits = self._logits_with(changes, parts)
        values = (metric.of(logits, len(parts)) - metric.of(control)).tolist()
        for part, value, probability in zip(parts, values, metric.probabilities(logits, len(parts)), strict=True):
            self._effects[part] = self._effect(part, value, probability)

    def _effect(self, part: Part, value: float, probability: float | None) -> Effect:
        return effect_of(part, value, probability=probability, recovered=share_of(value, self._gap))

    def _logits_with(self, changes: Changes, parts: Sequence[Part]) -> tuple[Tensor, Tensor]:
        """An unchanged copy's, and each part's. The former must be the run's own, or a plainer way is tried."""
        positions = self._metric.positions
        for replay in (True, False) if len(parts) > 1 else ():
            with suppress(ExplorerError):
                # Neither first nor last, so that it shows up a hook of the user's that only changes such a row.
                rows = changes.logits([parts[0], None, *parts[1:]], positions, replay).split(len(self._unchanged))
                if self._metric.agree(rows[1], self._unchanged):
                    return rows[1], torch.cat([rows[0], *rows[2:]])
        replay = self._replays_alone(changes)
        return self._unchanged, torch.cat([changes.logits([part], positions, replay) for part in parts])

    def _replays_alone(self, changes: Changes) -> bool:
        if changes.replays is None:
            changes.replays = False
            with suppress(ExplorerError):
                control = changes.logits([None], self._metric.positions, replay=True)
                changes.replays = self._metric.agree(control, self._unchanged)
        return changes.replays

    def _batch_size(self) -> int:
        """Beside the unchanged copy."""
        capture, device = self._capture, memory.input_device(self._capture.hf)
        tokens = max(capture.length, capture.output_length)
        width = capture.layers[0].shape[-1]
        heads = max((one.heads.stop for sites in self._layers for one in sites.inputs), default=1)
        per_copy = 4 * tokens * (32 * width + 3 * heads * tokens)  # one layer's activations and whole matrices
        fits = memory.free_memory(device) // 4 // per_copy
        return max(min(fits, _TOKENS_AT_ONCE.get(device.type, _TOKENS_ON_A_GPU) // tokens) - 1, 1)

    def _so_far(self) -> Causes:
        return self._metric.record(list(self._effects.values()), self._unchanged if self._clean else None, self._notes)
