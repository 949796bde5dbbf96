"""Each part's own term in the logit.

The heads' and the MLPs' outputs are cut off from what made them, and the norms' scales held fixed. The logit is then a
sum of one term for each, and a term is its gradient times its value, whatever the model does to it on the way.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from explorer.analyses.causes.compute.changes import tapped
from explorer.analyses.causes.compute.frozen import FrozenScales, plain_norms
from explorer.analyses.causes.compute.metric import Metric
from explorer.analyses.causes.results import Causes, Part, effect_of
from explorer.errors import Unavailable
from explorer.records.tasks import OVER_VOCABULARY
from explorer.runtime.capture import stream_into, tensors_in
from explorer.runtime.gradients import check_room_for_gradients, gradients_of, gradients_only_for
from explorer.runtime.site_map import Stage, wiring_of

_CAPPED = "The logits pass a soft cap, whose gain is held fixed like the norm's scale."
_PARALLEL = 0.999


class Direct:
    def __init__(self, metric: Metric) -> None:
        self._metric, self._capture = metric, metric.capture
        stages = wiring_of(self._capture.hf, self._capture.run)
        # An encoder reaches the logits only through the decoder's heads.
        self._stages = {at: stage for at, stage in enumerate(stages) if stage.kind == stages[-1].kind}
        self._frozen = FrozenScales(self._capture.vocabulary if metric.readout.task in OVER_VOCABULARY else None)
        self._leaves: list[tuple[Stage, str, Tensor]] = []
        self._stream: list[Tensor] = []
        """What enters the first layer, and what leaves the last."""

    def causes(self) -> Causes:
        capture, metric, hf = self._capture, self._metric, self._capture.hf
        check_room_for_gradients(capture)
        if not all(stage.sites for stage in self._stages.values()):
            raise self._unavailable("some of its layers mix tokens without heads")
        with gradients_only_for(capture, _is_bias) as wanted:
            logits = capture.steered(metric.positions, self._each_block, within=self._linearised)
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

        kind = next(iter(self._stages.values())).kind
        terms = {Part("embedding", kind=kind): float(_term(first, self._stream[0]).sum())}
        for (stage, path, leaf), gradient in zip(self._leaves, rest, strict=False):
            for part, term in _by_part(stage, path, _term(gradient, leaf)):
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
        def cut(stage: Stage, path: str, values: Tensor) -> Tensor:
            self._leaves.append((stage, path, values.detach().requires_grad_()))
            return self._leaves[-1][2].clone()

        with ExitStack() as stack, torch.enable_grad(), plain_norms(self._capture.hf), self._frozen:
            for index, stage in self._stages.items():
                stack.enter_context(tapped(self._capture, stage, index, partial(cut, stage)))
            yield

    def _each_block(self, _: nn.Module, call: "partial[Any]") -> Any:
        at = self._capture.current_layer or 0
        if at not in self._stages:
            return self._capture.layers[at].output  # an encoder's, which no gradient reaches
        if at == min(self._stages) and (given := stream_into(self._capture.layers[at], call)) is not None:
            self._stream.append(leaf := given.detach().requires_grad_())
            args, keywords = tree_map_only(
                Tensor, lambda part: leaf.clone() if part is given else part, (call.args, call.keywords)
            )
            call = partial(call.func, *args, **keywords)
        output = call()
        if at == max(self._stages) and (last := next(tensors_in(output))).requires_grad:
            self._stream.append(last)
        return output

    def _unavailable(self, reason: str) -> Unavailable:
        name = type(self._capture.hf).__name__
        return Unavailable(f"{name} has no direct effects, because {reason}. Try ablation.")


def _is_bias(name: str, tensor: Tensor) -> bool:
    return name.endswith("bias") and tensor.is_floating_point() and tensor.ndim <= 2


def _term(gradient: Tensor, values: Tensor) -> Tensor:
    """(width,), summed over the tokens."""
    return (gradient.float() * values.detach().float()).reshape(-1, values.shape[-1] if values.ndim else 1).sum(dim=0)


def _by_part(stage: Stage, path: str, term: Tensor) -> list[tuple[Part, float]]:
    if path in stage.mlp:
        return [(Part("mlp", stage.layer, kind=stage.kind), float(term.sum()))]
    site = next(site for site in stage.sites if site.path == path)
    return [
        (Part("head", stage.layer, head, kind=site.kind), float(term[site.columns(head)].sum())) for head in site.heads
    ]
