"""Finds, by watching a few tokens pass, the module that each layer's heads enter, and the one that its MLP leaves."""

import re
from collections import Counter
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple, get_args
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from explorer.errors import ExplorerError, Unavailable, check_index
from explorer.records.inputs import Head, Kind, RunId
from explorer.runtime import decoding
from explorer.runtime.attention.call import Call
from explorer.runtime.attention.stack import Stack
from explorer.runtime.capture import Capture, tensors_in
from explorer.runtime.edits import Switch

_TOKENS, _DECODER_TOKENS = 5, 3
_MLP = re.compile(r"mlp|ffn|feed_?forward|(^|\.)(ff|fc2|output\.dense|DenseReluDense)(\.|$)", re.IGNORECASE)
_NOT_MLP = re.compile(r"attention|attn|bottleneck", re.IGNORECASE)


class Site(NamedTuple):
    """The module that takes some of a layer's heads, side by side."""

    kind: Kind | None
    path: str
    heads: range
    width: int

    def columns(self, head: int) -> slice:
        return slice((head - self.heads.start) * self.width, (head - self.heads.start + 1) * self.width)


class Stage(NamedTuple):
    """One execution of a block."""

    kind: Kind | None
    layer: int
    sites: tuple[Site, ...]
    mlp: tuple[str, ...]
    """The modules whose outputs together are the MLP's: one, or experts and a shared one."""


class _Seen(NamedTuple):
    path: str
    module: nn.Module
    given: Tensor
    gave: Tensor


_known: WeakKeyDictionary[PreTrainedModel, list[Stage]] = WeakKeyDictionary()


def wiring_of(hf: PreTrainedModel, run: RunId) -> list[Stage]:
    """In the order of a capture's layers. It holds only names, so it keeps no model alive."""
    if hf not in _known:
        _known[hf] = _probe(hf, RunId((run.ids * _TOKENS)[-_TOKENS:]))
    return _known[hf]


def switches_for(hf: PreTrainedModel, run: RunId) -> tuple[Switch, ...]:
    return tuple(_switch(hf, wiring_of(hf, run), head) for head in run.off)


def _switch(hf: PreTrainedModel, stages: list[Stage], head: Head) -> Switch:
    if bool(head.kind) != bool(hf.config.is_encoder_decoder):
        advice = (
            f"Write it as encoder:{head}, decoder:{head} or cross:{head}." if not head.kind else "Leave its kind out."
        )
        raise ExplorerError(f"{type(hf).__name__} {'is' if not head.kind else 'is not'} an encoder-decoder. {advice}")
    own = [at for at, stage in enumerate(stages) if stage.kind == ("decoder" if head.kind == "cross" else head.kind)]
    check_index("layer", head.layer, len(own), "This model")
    sites = [site for site in stages[own[head.layer]].sites if site.kind == head.kind]
    if not sites:
        raise ExplorerError(f"Layer {head.layer} has no attention, so no head to switch off.")
    check_index("head", head.head, sites[-1].heads.stop, f"Layer {head.layer}")
    site = next(site for site in sites if head.head in site.heads)
    is_shared = sum(other.path == site.path for stage in stages for other in stage.sites) > 1
    return Switch(site.path, site.columns(head.head), own[head.layer] if is_shared else None)


def _probe(hf: PreTrainedModel, run: RunId) -> list[Stage]:
    first = decoding.first_ids(hf, run)
    capture = Capture(hf, None, run, first and (*first, *run.ids)[: max(len(first), _DECODER_TOKENS)])
    seen = _watch(capture)
    stacks = [Stack(capture, kind) for kind in (get_args(Kind) if first else [None])]
    names = {module: path for path, module in hf.named_modules()}
    stages: list[Stage] = []
    for layer, modules in zip(capture.layers, seen, strict=True):
        kind: Kind | None = "decoder" if layer.in_decoder else "encoder" if first else None
        number, sites = sum(stage.kind == kind for stage in stages), []
        for stack in stacks:
            if (stack.kind in ("decoder", "cross")) == layer.in_decoder and stack.heads[number]:
                start = 0
                for call in stack.calls(number):
                    sites.append(_site(hf, stack.kind, call, start, modules))
                    start += call.shape[0]
        width = layer.shape[-1]
        stages.append(Stage(kind, number, tuple(sites), _mlp(modules, names[layer.block], width, sites)))
    return stages


def _watch(capture: Capture) -> list[list[_Seen]]:
    """By layer, in the order in which they finish. Those that run twice in it can't be told apart."""
    seen: list[list[_Seen]] = [[] for _ in capture.layers]

    def note(path: str, module: nn.Module, args: Any, output: Any) -> None:
        gave = next(tensors_in(output), None)
        if capture.current_layer is not None and args and isinstance(args[0], Tensor) and gave is not None:
            seen[capture.current_layer].append(_Seen(path, module, args[0].clone(), gave))

    with ExitStack() as hooks:
        for path, module in capture.hf.named_modules():
            hooks.enter_context(module.register_forward_hook(partial(note, path)))
        capture.full_pass([0])
    counts = [Counter(one.path for one in some) for some in seen]
    return [[one for one in some if count[one.path] == 1] for some, count in zip(seen, counts, strict=True)]


def _site(hf: PreTrainedModel, kind: Kind | None, call: Call, start: int, modules: list[_Seen]) -> Site:
    """The first module with weights that is given the heads' outputs, perhaps each scaled by a gate."""
    heads, queries, _ = call.shape
    found = [
        call.working(head, queries - 1) if call.is_exact(slice(head, head + 1)) else None for head in (0, heads - 1)
    ]
    outputs = [working.output for working in found if working]
    for one in _outermost([one for one in modules if hasattr(one.module, "weight")]) if len(outputs) == 2 else ():
        width = len(outputs[0])
        if one.given.ndim > 1 and one.given.shape[-2] >= queries and one.given.shape[-1] == heads * width:
            row = one.given.reshape(-1, heads, width)[queries - 1]  # Reformer pads after it
            products = torch.cat([row[0].float() * outputs[0], row[-1].float() * outputs[1]])
            # In half precision, a value near zero can come out with either sign.
            if products.sum() > 0 and products.min() >= -torch.finfo(row.dtype).eps * products.max():
                return Site(kind, one.path, range(start, start + heads), width)
    raise Unavailable(
        f"{type(hf).__name__}'s heads can't be told apart, because no one module takes their outputs side by side."
    )


def _mlp(modules: list[_Seen], block: str, width: int, sites: list[Site]) -> tuple[str, ...]:
    """Its last projection, since the MLP's own module can add the residual or the norm."""
    wide = [one for one in modules if one.gave.shape[-1:] == (width,) and one.path.startswith(f"{block}.")]
    experts = _outermost([one for one in wide if hasattr(one.module, "experts") or one.path.endswith(".experts")])
    projections = [
        one
        for one in _outermost([one for one in wide if getattr(getattr(one.module, "weight", None), "ndim", 0) == 2])
        if _MLP.search(inner := one.path.removeprefix(f"{block}."))
        and not _NOT_MLP.search(inner)
        and not any(one.path.startswith(f"{other.path}.") for other in experts)
        and all(one.path != site.path for site in sites)
    ]
    return tuple(one.path for one in (*experts, *projections[-1:]))


def _outermost(modules: list[_Seen]) -> list[_Seen]:
    """An adapter wraps a projection, and only the wrapper gives the whole of it."""
    return [one for one in modules if not any(one.path.startswith(f"{other.path}.") for other in modules)]
