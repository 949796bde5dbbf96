"""Runs a half-precision model with a float32 residual stream and head, and without a second copy of its weights.

In half precision, most of a small change to a logit is lost when the stream and the logits themselves are rounded.
The blocks' matrix products stay in the weights' dtype, under autocast.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from transformers import PreTrainedModel

from explorer.engine.devices.memory import input_device

HALF_DTYPES = (torch.float16, torch.bfloat16)

_NORMS = (functional.layer_norm, functional.rms_norm, functional.group_norm)
_PRODUCTS = ("linear", "matmul", "addmm", "bmm", "baddbmm", "einsum")
_ROWS_AT_ONCE = 2048


def coarsest_dtype(hf: PreTrainedModel) -> torch.dtype:
    """`hf.dtype` is only the first parameter's, and a half-precision model can keep some in float32."""
    return next((parameter.dtype for parameter in hf.parameters() if parameter.dtype in HALF_DTYPES), hf.dtype)


@contextmanager
def float32_stream(hf: PreTrainedModel, is_in_block: Callable[[], bool]) -> Iterator[None]:
    with torch.autocast(input_device(hf).type, coarsest_dtype(hf), cache_enabled=False), _Upcasting(is_in_block):
        yield


class _Upcasting(TorchFunctionMode):
    def __init__(self, is_in_block: Callable[[], bool]) -> None:
        super().__init__()
        self._is_in_block = is_in_block

    def __torch_function__(self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _NORMS:
            return func(*map(_upcast, args), **{name: _upcast(value) for name, value in kwargs.items()})
        if getattr(func, "__name__", "") == "embedding" and not self._is_in_block():
            return _upcast(func(*args, **kwargs))
        if func is functional.linear and not self._is_in_block():
            return float32_linear(*args, **kwargs)
        if getattr(func, "__name__", "").strip("_") in _PRODUCTS:
            tensors = [value for value in (*args, *kwargs.values()) if isinstance(value, Tensor)]
            if {tensor.dtype for tensor in tensors} == {torch.float32}:
                # A model keeps in float32 what would overflow in float16, as T5 does its output matrices.
                with torch.autocast(tensors[0].device.type, enabled=False):
                    return func(*args, **kwargs)
        return func(*args, **kwargs)


def _upcast(value: Any) -> Any:
    return value.float() if isinstance(value, Tensor) and value.dtype in HALF_DTYPES else value


def float32_linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """For a vocabulary's matrix, a few rows at a time.

    Upcast whole it would take gigabytes, and a gradient summed over all its rows at once keeps only four digits.
    """
    with torch.autocast(input.device.type, enabled=False):
        product: Tensor = _ProductInPieces.apply(input.float(), weight)  # type: ignore[no-untyped-call]
    return product if bias is None else product + bias


class _ProductInPieces(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, input: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(weight)
        return torch.cat([input @ rows.float().T for rows in weight.split(_ROWS_AT_ONCE)], dim=-1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        pieces = zip(gradient.split(_ROWS_AT_ONCE, dim=-1), ctx.saved_tensors[0].split(_ROWS_AT_ONCE), strict=True)
        return torch.stack([some @ rows.float() for some, rows in pieces]).sum(dim=0), None
