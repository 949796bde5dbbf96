"""A pass over only the end of a text, on an earlier run's keys and values.

Its tensors are joined to that run's when they are first needed. Most never are, and copying all of them would take
longer than the pass.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache, DynamicLayer

from explorer.compat.caching import cached_property
from explorer.records.inputs import RunId
from explorer.runtime.attention.call import Call
from explorer.runtime.attention.eager import Eager
from explorer.runtime.attention.interface_call import InterfaceCall, JoinedCall
from explorer.runtime.attention.recorder import Recorder, Written
from explorer.runtime.capture import Capture, Layer, agree
from explorer.runtime.hooks import EachBlock, tensors_in
from explorer.runtime.model_inputs import inputs_of

# These shared tokens run again, and must come out as before. That shows if a model keeps more than keys and values.
OVERLAP = 2


class Differs(Exception):
    pass


class _AtTheHead(BaseException):
    pass


class CachedPrefix(Capture):
    def __init__(self, root: Capture, kept: int, run: RunId, still_wanted: Callable[[], bool]) -> None:
        self.root: Capture | None = root
        self._kept = kept
        cache = cache_of(root, kept, _Lending)
        super().__init__(root.hf, root.task, RunId(run.ids[kept:]), None, still_wanted, cache, root.edits)
        if len(self.layers) != len(root.layers):
            raise Differs
        self.layers = [self._joined(old, new, root.length) for old, new in zip(root.layers, self.layers, strict=True)]
        self.run = run
        self._take(inputs_of(self.hf, run, None))

    def leave_root(self) -> None:
        """Joins everything, so that the earlier run can be freed."""
        for layer in self.layers:
            _ = layer.output, causal_call(layer)
        self.root = None

    def _first_pass(self, record_block: EachBlock, attention: Recorder) -> None:
        """It stops short of the vocabulary, a sixth of its time. Nor is it traced: the root has shown its routes."""

        def stop(rows: Tensor) -> Tensor:
            self._head_input = rows
            raise _AtTheHead

        with suppress(_AtTheHead):
            last = [self.output_length - 1]
            self._last_logits = self.forward(last, each_block=record_block, attend=attention.attend, at_head=stop)

    @cached_property
    def _last_logits(self) -> Tensor:  # type: ignore[override]
        return self.forward([self.output_length - 1], each_block=self._recorded, at_head=lambda _: self._head_input)

    def _to_keep(self, call: Call | Written | None) -> Call | Written | None:
        """Only the new tokens' keys and values, so that each layer's copy of the rest can use the same memory."""
        if isinstance(call, InterfaceCall):
            key, value = (part[:, :, self._kept :].clone() for part in (call.eager.key, call.eager.value))
            call.eager = replace(call.eager, key=key, value=value)
        return call

    def _joined(self, old: Layer, new: Layer, old_length: int) -> Layer:
        kept, added = self._kept, self.length

        def check(first: Tensor, second: Any, axis: int) -> None:
            if (_size(first, axis), _size(second, axis)) != (old_length, added):
                raise Differs
            if not agree(second.narrow(axis, 0, OVERLAP), first.narrow(axis, kept, OVERLAP), first.dtype):
                raise Differs

        before, after = causal_call(old), new.calls[0] if len(new.calls) == 1 else None
        if before is None or not isinstance(after, InterfaceCall) or after.shape[1:] != (added, kept + added):
            raise Differs
        tokens, mask = torch.arange(kept + added), after.eager.mask
        # A sliding window that the earlier text fitted into may not hold the new one.
        if mask is None or mask.dtype != torch.bool or not (mask.cpu() == (tokens <= tokens[kept:, None])).all():
            raise Differs
        for name in ("query", "key", "value"):
            check(getattr(before.eager, name), getattr(after.eager, name), 2)
        _in_pairs(partial(check, axis=1), old.output, new.output)
        call = JoinedCall(before, after, partial(_whole_call, before.eager, after.eager, kept))
        return _JoinedLayer(old, call, partial(_in_pairs, partial(_join, kept=kept, axis=1), old.output, new.output))


class _JoinedLayer(Layer):
    def __init__(self, like: Layer, call: Call, join: Callable[[], Any]) -> None:
        self.block, self.in_decoder, self.calls, self._join = like.block, like.in_decoder, [call], join

    @cached_property
    def output(self) -> Any:
        return vars(self).pop("_join")()


class _Lending(DynamicLayer):
    """Gives the keys and values with the new ones, and keeps no copy."""

    def update(self, key_states: Tensor, value_states: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        assert self.keys is not None and self.values is not None
        return torch.cat([self.keys, key_states], dim=-2), torch.cat([self.values, value_states], dim=-2)


def cache_of(earlier: Capture, length: int, kind: type[DynamicLayer] = DynamicLayer) -> DynamicCache:
    """It holds views, which is safe because a cache never writes into what it holds."""
    cache = DynamicCache()
    for call in filter(None, map(causal_call, earlier.layers)):
        keys, values = call.eager.key[:, :, :length], call.eager.value[:, :, :length]
        cache.layers.append(layer := kind())
        layer.lazy_initialization(keys, values)
        layer.keys, layer.values = keys, values
    return cache


def causal_call(layer: Layer) -> InterfaceCall | None:
    call = layer.calls[0] if len(layer.calls) == 1 else None
    if not isinstance(call, InterfaceCall) or not call.eager.implicitly_causal or call.shape[1] != call.shape[2]:
        return None
    return None if any(option.ndim == 4 for option in tensors_in(call.eager.options)) else call


def _whole_call(before: Eager, after: Eager, kept: int) -> Eager:
    query, key, value = (
        _join(getattr(before, name), getattr(after, name), kept, 2) for name in ("query", "key", "value")
    )
    return replace(before, query=query, key=key, value=value)


def _join(first: Tensor, second: Tensor, kept: int, axis: int) -> Tensor:
    return torch.cat([first.narrow(axis, 0, kept), second], dim=axis)


def _in_pairs(function: Callable[[Any, Any], Any], first: Any, second: Any) -> Any:
    """Through two outputs of a block."""
    if type(first) in (tuple, list) and len(first) == len(second):
        return type(first)(_in_pairs(function, *pair) for pair in zip(first, second, strict=True))
    return None if first is None else function(first, second)


def _size(value: Any, axis: int) -> int | None:
    return value.shape[axis] if isinstance(value, Tensor) and value.ndim > axis else None
