"""Runs a half-precision model with a float32 residual stream and head, and without a second copy of its weights.

In half precision, most of a small change to a logit is lost when the stream and the logits themselves are rounded.
A large model's blocks keep their matrix products in the weights' dtype, under autocast. A small model's are float32
too: that costs little, and some, like pythia-70m, have attention scores too large for half precision.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from transformers import PreTrainedModel

from explorer.models.anatomy import HALF_DTYPES, coarsest_dtype
from explorer.models.devices.memory import input_device
from explorer.runtime.kernels.linear import product

_NORMS = (functional.layer_norm, functional.rms_norm, functional.group_norm)
_PRODUCTS = ("linear", "matmul", "addmm", "bmm", "baddbmm", "einsum", "scaled_dot_product_attention")
_ROWS_AT_ONCE = 2048
SMALL_PARAMETERS = 500_000_000


def has_float32_products(hf: PreTrainedModel) -> bool:
    """A quantised model's weights only work through their own kernels."""
    return not getattr(hf, "is_quantized", False) and sum(map(Tensor.numel, hf.parameters())) < SMALL_PARAMETERS


@contextmanager
def float32_stream(hf: PreTrainedModel, is_in_block: Callable[[], bool]) -> Iterator[None]:
    upcasting = _Upcasting(is_in_block, has_float32_products(hf))
    with torch.autocast(input_device(hf).type, coarsest_dtype(hf), cache_enabled=False), upcasting:
        yield


class _Upcasting(TorchFunctionMode):
    def __init__(self, is_in_block: Callable[[], bool], all_products: bool) -> None:
        super().__init__()
        self._is_in_block, self._all_products = is_in_block, all_products

    def __torch_function__(self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = getattr(func, "__name__", "")
        is_product = name.strip("_") in _PRODUCTS
        if name == "embedding" and not self._is_in_block():
            return _upcast(func(*args, **kwargs))
        if name == "linear" and (self._all_products or not self._is_in_block()):
            return float32_linear(*args, **kwargs)
        if func in _NORMS or (is_product and self._all_products):
            args, kwargs = tuple(map(_upcast, args)), {key: _upcast(value) for key, value in kwargs.items()}
        if is_product:
            with kept_in_float32((*args, *kwargs.values())):
                return func(*args, **kwargs)
        return func(*args, **kwargs)


def kept_in_float32(operands: Iterable[Any]) -> AbstractContextManager[Any]:
    """Where all are float32, autocast leaves them so. T5 keeps its output matrices that way, or they would overflow."""
    tensors = [value for value in operands if isinstance(value, Tensor) and value.is_floating_point()]
    if {tensor.dtype for tensor in tensors} == {torch.float32} and torch.is_autocast_enabled(tensors[0].device.type):
        return torch.autocast(tensors[0].device.type, enabled=False)
    return nullcontext()


def _upcast(value: Any) -> Any:
    return value.float() if isinstance(value, Tensor) and value.dtype in HALF_DTYPES else value


def float32_linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """A few rows at a time.

    Upcast whole, a vocabulary's matrix would take gigabytes, and a gradient summed over all its rows at once keeps
    only four digits.
    """
    with torch.autocast(input.device.type, enabled=False):
        result: Tensor = _ProductInPieces.apply(input.float(), weight)  # type: ignore[no-untyped-call]
    return result if bias is None else result + bias


class _ProductInPieces(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, input: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(weight)
        return torch.cat([product(input, rows.float()) for rows in weight.split(_ROWS_AT_ONCE)], dim=-1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        pieces = zip(gradient.split(_ROWS_AT_ONCE, dim=-1), ctx.saved_tensors[0].split(_ROWS_AT_ONCE), strict=True)
        return torch.stack([product(some, rows.float().T) for some, rows in pieces]).sum(dim=0), None
