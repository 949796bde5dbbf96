"""Runs only the end of a text whose beginning an earlier run has seen, from that run's keys and values."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache, DynamicLayer

from explorer.engine.attention.interface_call import InterfaceCall
from explorer.engine.capture import Capture, Layer, agree, tensors_in
from explorer.engine.quiet import quietly
from explorer.errors import ExplorerError
from explorer.records.questions import RunId, shared_start

SHORTEST = 64
# These shared tokens run again, and must come out as before. That shows if a model keeps more than keys and values.
_OVERLAP = 2


class _Differs(Exception):
    pass


def reusable_length(earlier: Capture, run: RunId, shortest: int | None = None) -> int:
    """How many tokens needn't run. In half precision none, since rounding would then depend on what ran before."""
    length = shared_start(earlier.run.ids, run.ids) - _OVERLAP
    plain = earlier.task == "next-token" and earlier.hf.dtype == torch.float32 and not earlier.draws_random_numbers
    causal = earlier.layers and all(_causal_call(layer) for layer in earlier.layers)
    return (
        length
        if plain and causal and length >= (shortest or SHORTEST) and run.type_ids is None and run.off == earlier.run.off
        else 0
    )


def cached_for_generation(capture: Capture) -> int:
    """No tokens where `generate` would keep no cache, or another kind. Moshi's window, for one, is only in that."""
    length = reusable_length(capture, capture.run, shortest=1) * (capture.hf.generation_config.use_cache is not False)
    usual = length and all(type(layer) is DynamicLayer for layer in DynamicCache(config=capture.hf.config).layers)
    return length if usual else 0


def cache_of(earlier: Capture, length: int) -> DynamicCache:
    cache = DynamicCache()
    for index, call in enumerate(filter(None, map(_causal_call, earlier.layers))):
        keys, values = call.eager.key[:, :, :length], call.eager.value[:, :, :length]
        cache.update(keys[:, :, :1], values[:, :, :1], index)
        # `update` would copy them all. The cache never writes into what it holds, so views are safe.
        vars(cache.layers[index]).update(keys=keys, values=values)
    return cache


def extended(earlier: Capture, length: int, run: RunId, still_wanted: Callable[[], bool]) -> Capture | None:
    """None where only a whole pass is right. The earlier capture stays as it is."""
    try:
        with quietly():
            tail = Capture(
                earlier.hf,
                earlier.task,
                RunId(run.ids[length:]),
                None,
                still_wanted,
                cache_of(earlier, length),
                earlier.switches,
            )
        if len(tail.layers) != len(earlier.layers):
            return None
        sizes = earlier.length, length, tail.length
        layers = [_joined(old, new, *sizes) for old, new in zip(earlier.layers, tail.layers, strict=True)]
    except (ExplorerError, _Differs):
        return None
    tail.stand_for(run, layers)
    return tail


def _causal_call(layer: Layer) -> InterfaceCall | None:
    call = layer.calls[0] if len(layer.calls) == 1 else None
    if not isinstance(call, InterfaceCall) or not call.eager.implicitly_causal or call.shape[1] != call.shape[2]:
        return None
    return None if any(option.ndim == 4 for option in tensors_in(call.eager.options)) else call


def _joined(old: Layer, new: Layer, old_length: int, kept: int, new_length: int) -> Layer:
    def join(first: Tensor, second: Tensor, axis: int) -> Tensor:
        if [_size(first, axis), _size(second, axis)] != [old_length, new_length]:
            raise _Differs
        if not agree(second.narrow(axis, 0, _OVERLAP), first.narrow(axis, kept, _OVERLAP), first.dtype):
            raise _Differs
        return torch.cat([first.narrow(axis, 0, kept), second], dim=axis)

    def join_outputs(first: Any, second: Any) -> Any:
        if type(first) in (tuple, list) and len(first) == len(second):
            return type(first)(map(join_outputs, first, second))
        return None if first is None else join(first, second, 1)

    before, after = _causal_call(old), new.calls[0] if len(new.calls) == 1 else None
    if before is None or not isinstance(after, InterfaceCall) or after.shape[1:] != (new_length, kept + new_length):
        raise _Differs
    tokens, mask = torch.arange(kept + new_length), after.eager.mask
    # A sliding window that the earlier text fitted into may not hold the new one.
    if mask is None or mask.dtype != torch.bool or not (mask.cpu() == (tokens <= tokens[kept:, None])).all():
        raise _Differs
    query = join(before.eager.query, after.eager.query, 2)
    whole = replace(before.eager, query=query, key=after.eager.key, value=after.eager.value)
    return Layer(old.block, old.in_decoder, [before.followed_by(after, whole)], join_outputs(old.output, new.output))


def _size(value: Any, axis: int) -> int | None:
    return value.shape[axis] if isinstance(value, Tensor) and value.ndim > axis else None
