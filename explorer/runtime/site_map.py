"""Finds, by watching a few tokens pass, the module that each layer's heads enter, and the one that its MLP leaves."""

import re
from collections import Counter
from typing import Literal, NamedTuple, get_args
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from explorer.errors import Unavailable
from explorer.records.inputs import Input, RunId
from explorer.records.sites import Kind
from explorer.runtime import decoding, hooks
from explorer.runtime.attention.call import Call
from explorer.runtime.capture import Capture
from explorer.runtime.hooks import Depth, ModuleCall, Point, tensors_in
from explorer.runtime.stack import Stack

_TOKENS, _DECODER_TOKENS = 5, 3
_MLP = re.compile(r"mlp|ffn|feed_?forward|(^|\.)(ff|fc2|output\.dense|DenseReluDense)(\.|$)", re.IGNORECASE)
_NOT_MLP = re.compile(r"attention|attn|bottleneck", re.IGNORECASE)


class HeadsInput(NamedTuple):
    """The module that takes some of a layer's heads, side by side."""

    kind: Kind | None
    path: str
    heads: range
    width: int

    def columns(self, head: int) -> slice:
        return slice((head - self.heads.start) * self.width, (head - self.heads.start + 1) * self.width)


class LayerSites(NamedTuple):
    """The sites in one execution of a block."""

    kind: Kind | None
    layer: int
    inputs: tuple[HeadsInput, ...]
    mlp: tuple[str, ...]
    """The modules whose outputs together are the MLP's: one, or experts and a shared one."""
    neurons: int
    """How many enter the last of those, if that is a projection."""
    router: tuple[str, int] | None
    """The module of experts, and its argument that has the chosen ones."""
    is_shared: bool
    """Whether other layers run the same block."""

    def point(self, side: Literal["input", "output"], path: str, index: int = 0) -> Point:
        return Point(side, path, Depth(self.kind == "decoder", self.layer) if self.is_shared else None, index)


class _Seen(NamedTuple):
    path: str
    module: nn.Module
    given: Tensor
    gave: Tensor
    indices: int | None
    """Which argument has whole numbers, if any does."""


_known: WeakKeyDictionary[PreTrainedModel, list[LayerSites]] = WeakKeyDictionary()


def site_map_of(hf: PreTrainedModel, input: Input) -> list[LayerSites]:
    """In the order of a capture's layers. It holds only names, so it keeps no model alive."""
    if hf not in _known:
        _known[hf] = _map_sites(hf, RunId((input.ids * _TOKENS)[-_TOKENS:]))
    return _known[hf]


def _map_sites(hf: PreTrainedModel, run: RunId) -> list[LayerSites]:
    first = decoding.first_ids(hf, run)
    capture = Capture(hf, None, run, first and (*first, *run.ids)[: max(len(first), _DECODER_TOKENS)])
    seen = _watch(capture)
    stacks = [Stack(capture, kind) for kind in (get_args(Kind) if first else [None])]
    names = {module: path for path, module in hf.named_modules()}
    stages: list[LayerSites] = []
    runs = Counter(layer.block for layer in capture.layers)
    for layer, modules in zip(capture.layers, seen, strict=True):
        kind: Kind | None = "decoder" if layer.in_decoder else "encoder" if first else None
        number, inputs = sum(other.kind == kind for other in stages), []
        for stack in stacks:
            if (stack.kind in ("decoder", "cross")) == layer.in_decoder and stack.heads[number]:
                start = 0
                for call in stack.calls(number):
                    inputs.append(_heads_input(hf, stack.kind, call, start, modules))
                    start += call.shape[0]
        width = layer.shape[-1]
        experts, projection = _mlp(modules, names[layer.block], width, inputs)
        routed = next((one for one in modules if one.path.endswith(".experts") and one.indices), None)
        stages.append(
            LayerSites(
                kind,
                number,
                tuple(inputs),
                mlp=tuple(one.path for one in (*experts, *projection)),
                neurons=projection[0].given.shape[-1] if projection and not experts else 0,
                router=(routed.path, routed.indices or 0) if routed else None,
                is_shared=runs[layer.block] > 1,
            )
        )
    return stages


def _watch(capture: Capture) -> list[list[_Seen]]:
    """By layer, in the order in which they finish. Those that run twice in it can't be told apart."""
    seen: list[list[_Seen]] = [[] for _ in capture.layers]

    def note(call: ModuleCall) -> None:
        path, module, args, _, output = call
        gave, layer = next(tensors_in(output), None), capture.blocks.current
        if layer is not None and args and isinstance(args[0], Tensor) and gave is not None:
            whole = (at for at, one in enumerate(args) if isinstance(one, Tensor) and not one.is_floating_point())
            seen[layer].append(_Seen(path, module, args[0].clone(), gave, next(whole, None)))

    with hooks.watching(capture.hf.named_modules(), note):
        capture.forward([0])
    counts = [Counter(one.path for one in some) for some in seen]
    return [[one for one in some if count[one.path] == 1] for some, count in zip(seen, counts, strict=True)]


def _heads_input(hf: PreTrainedModel, kind: Kind | None, call: Call, start: int, modules: list[_Seen]) -> HeadsInput:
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
                return HeadsInput(kind, one.path, range(start, start + heads), width)
    raise Unavailable(
        f"{type(hf).__name__}'s heads can't be told apart, because no one module takes their outputs side by side."
    )


def _mlp(modules: list[_Seen], block: str, width: int, inputs: list[HeadsInput]) -> tuple[list[_Seen], list[_Seen]]:
    """Its experts and its last projection, since the MLP's own module can add the residual or the norm."""
    wide = [one for one in modules if one.gave.shape[-1:] == (width,) and one.path.startswith(f"{block}.")]
    experts = _outermost([one for one in wide if hasattr(one.module, "experts") or one.path.endswith(".experts")])
    projections = [
        one
        for one in _outermost([one for one in wide if getattr(getattr(one.module, "weight", None), "ndim", 0) == 2])
        if _MLP.search(inner := one.path.removeprefix(f"{block}."))
        and not _NOT_MLP.search(inner)
        and not any(one.path.startswith(f"{other.path}.") for other in experts)
        and all(one.path != site.path for site in inputs)
    ]
    return experts, projections[-1:]


def _outermost(modules: list[_Seen]) -> list[_Seen]:
    """An adapter wraps a projection, and only the wrapper gives the whole of it."""
    return [one for one in modules if not any(one.path.startswith(f"{other.path}.") for other in modules)]
