"""Each part's own term in the logit.

The heads' and the MLPs' outputs are cut off from what made them, and the norms' scales held fixed. The logit is then a
sum of one term for each, and a term is its gradient times its value, whatever the model does to it on the way.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn

from explorer.analyses.causes.compute.changes import points_in
from explorer.analyses.causes.compute.frozen import FrozenScales, plain_norms
from explorer.analyses.causes.compute.metric import Metric
from explorer.analyses.causes.results import Causes, Part, effect_of
from explorer.errors import Unavailable
from explorer.records.tasks import OVER_VOCABULARY
from explorer.runtime.gradients import check_room_for_gradients, gradients_of, gradients_only_for
from explorer.runtime.hooks import Depth, Point, Tap
from explorer.runtime.locations import embedding_point
from explorer.runtime.site_map import LayerSites, site_map_of

_CAPPED = "The logits pass a soft cap, whose gain is held fixed like the norm's scale."
_PARALLEL = 0.999


class Direct:
    def __init__(self, metric: Metric) -> None:
        self._metric, self._capture = metric, metric.capture
        layers = site_map_of(self._capture.hf, self._capture.run)
        # An encoder reaches the logits only through the decoder's heads.
        self._layers = {at: sites for at, sites in enumerate(layers) if sites.kind == layers[-1].kind}
        self._frozen = FrozenScales(self._capture.vocabulary if metric.readout.task in OVER_VOCABULARY else None)
        self._leaves: list[tuple[LayerSites, str, Tensor]] = []
        self._stream: list[Tensor] = []
        """What enters the first layer, and what leaves the last."""

    def causes(self) -> Causes:
        capture, metric, hf = self._capture, self._metric, self._capture.hf
        check_room_for_gradients(capture)
        if not all(sites.inputs for sites in self._layers.values()):
            raise self._unavailable("some of its layers mix tokens without heads")
        with gradients_only_for(capture, _is_bias) as wanted:
            decoder_only = capture.from_layer(min(self._layers))
            logits = capture.forward(metric.positions, self._taps(), each_block=decoder_only, within=self._linearised)
            value = metric.of(logits)
            cut, biases = [leaf for _, _, leaf in self._leaves], wanted()
            if len(self._stream) != 2 or not value.requires_grad:
                raise self._unavailable("its layers don't add to one residual stream")
            first, last, *rest = gradients_of(value, [*self._stream, *cut, *biases], type(hf).__name__)
        if (
            first.any()
            and nn.functional.cosine_similarity(first.float().flatten().cpu(), last.float().flatten().cpu(), dim=0)
            < _PARALLEL
        ):
            raise self._unavailable(
                "it normalises or mixes the residual stream after each layer, so the parts don't just add up"
            )

        kind = next(iter(self._layers.values())).kind
        terms = {Part("embedding", kind=kind): float(_term(first, self._stream[0]).sum())}
        for (sites, path, leaf), gradient in zip(self._leaves, rest, strict=False):
            for part, term in _by_part(sites, path, _term(gradient, leaf)):
                terms[part] = terms.get(part, 0) + term
        terms[Part("bias")] = sum(float(_term(*pair).sum()) for pair in zip(rest[len(cut) :], biases, strict=True))
        size = sum(map(abs, terms.values()))
        tolerance = max(2e-5 * (size + abs(metric.target.logit)), torch.finfo(capture.dtype).eps * size)
        if not (abs(sum(terms.values()) - value.item()) <= tolerance and metric.agree(logits.detach(), metric.logits)):
            raise self._unavailable("its logit isn't a sum of its heads', MLPs' and embedding's terms")
        effects = [effect_of(*pair) for pair in terms.items()]
        return metric.record(effects, notes=(_CAPPED,) if self._frozen.saw_cap else ())

    @contextmanager
    def _linearised(self) -> Iterator[None]:
        with torch.enable_grad(), plain_norms(self._capture.hf), self._frozen:
            yield

    def _taps(self) -> list[Tap]:
        def cut(sites: LayerSites, path: str, values: Tensor) -> Tensor:
            self._leaves.append((sites, path, values.detach().requires_grad_()))
            return self._leaves[-1][2].clone()

        def cut_stream(values: Tensor) -> Tensor:
            self._stream.append(values.detach().requires_grad_())
            return self._stream[0].clone()

        def keep_stream(values: Tensor) -> None:
            if values.requires_grad and self._stream and values.shape == self._stream[0].shape:
                self._stream.append(values)

        last = self._layers[max(self._layers)]
        end = Depth(last.kind == "decoder", last.layer)
        taps = [Tap(embedding_point(end.in_decoder), cut_stream), Tap(Point("output", None, end), keep_stream)]
        for sites in self._layers.values():
            taps += [Tap(point, partial(cut, sites, point.path or "")) for point in points_in(sites)]
        return taps

    def _unavailable(self, reason: str) -> Unavailable:
        name = type(self._capture.hf).__name__
        return Unavailable(f"{name} has no direct effects, because {reason}. Try ablation.")


def _is_bias(name: str, tensor: Tensor) -> bool:
    return name.endswith("bias") and tensor.is_floating_point() and tensor.ndim <= 2


def _term(gradient: Tensor, values: Tensor) -> Tensor:
    """(width,), summed over the tokens."""
    return (gradient.float() * values.detach().float()).reshape(-1, values.shape[-1] if values.ndim else 1).sum(dim=0)


def _by_part(sites: LayerSites, path: str, term: Tensor) -> list[tuple[Part, float]]:
    if path in sites.mlp:
        return [(Part("mlp", sites.layer, kind=sites.kind), float(term.sum()))]
    one = next(one for one in sites.inputs if one.path == path)
    return [
        (Part("head", sites.layer, head, kind=one.kind), float(term[one.columns(head)].sum())) for head in one.heads
    ]
