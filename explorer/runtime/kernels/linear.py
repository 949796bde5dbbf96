"""Linear layers through oneDNN, where that is quicker than torch's default, as it is on AMD by over two times.

The weights are read where they are. None is packed or copied, so an edited weight counts at once.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import handle_torch_function, has_torch_function_unary
from transformers.pytorch_utils import Conv1D

from explorer.compat.torch_internals import Function, onednn_linear
from explorer.runtime.kernels.trial import default_linear, onednn_is_quicker

_PLAIN = (Tensor, nn.Parameter)
# With fewer weights, calling oneDNN takes longer than the product.
_FEWEST_WEIGHTS = 1 << 16


@contextmanager
def quickest_linear() -> Iterator[None]:
    """For every linear layer that runs on this thread."""
    original, thread = nn.functional.linear, threading.get_ident()
    original_conv1d: Function = Conv1D.forward

    def applies(input: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
        return threading.get_ident() == thread and _has_choice(input, weight, bias)

    def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        if not applies(input, weight, bias):
            return original(input, weight, bias)
        if has_torch_function_unary(input):  # a function mode sees one linear layer, as it would without us
            handled: Tensor = handle_torch_function(linear, (input,), input, weight, bias)
            return handled
        return _product(input, weight, bias)

    def conv1d(self: Any, x: Tensor) -> Any:
        """GPT's linear layer, whose weight is stored transposed."""
        if type(self.weight) in _PLAIN and applies(x, weight := self.weight.T, self.bias):
            return linear(x, weight, self.bias)
        return original_conv1d(self, x)

    nn.functional.linear, Conv1D.forward = linear, conv1d  # type: ignore[method-assign]
    try:
        yield
    finally:
        nn.functional.linear, Conv1D.forward = original, original_conv1d  # type: ignore[method-assign]


def product(input: Tensor, weight: Tensor) -> Tensor:
    """`input @ weight.T`, for our own products."""
    return _product(input, weight, None) if _has_choice(input, weight, None) else input @ weight.T


def _has_choice(input: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
    """Quantised, half-precision and GPU tensors keep their own kernels."""
    for tensor in (weight, input) if bias is None else (weight, input, bias):
        if type(tensor) not in _PLAIN or tensor.dtype != torch.float32 or not tensor.is_cpu:
            return False
    if weight.numel() < _FEWEST_WEIGHTS or weight.ndim != 2 or weight.layout != torch.strided:
        return False
    if bias is not None and bias.shape != weight.shape[:1]:
        return False
    return input.ndim > 1 and input.numel() > 0 and not torch.is_autocast_enabled("cpu")


def _product(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if torch.is_grad_enabled():
        result: Tensor = _Linear.apply(input, weight, bias)  # type: ignore[no-untyped-call]
        return result
    if onednn_is_quicker(input, weight):
        return onednn_linear(input, weight, bias)
    return default_linear(input, weight, bias)


class _Linear(torch.autograd.Function):
    """oneDNN's linear layer has no gradient of its own."""

    @staticmethod
    def forward(ctx: Any, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(input if weight.requires_grad else None, weight)
        # Not a view, as torch's own result can be, since the model may go on to change it in place.
        return _product(input, weight, bias).detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (input, weight), (for_input, for_weight, for_bias) = ctx.saved_tensors, ctx.needs_input_grad
        return (
            _product(gradient, weight.T, None) if for_input else None,
            gradient.flatten(0, -2).T @ input.flatten(0, -2) if for_weight else None,
            gradient.flatten(0, -2).sum(dim=0) if for_bias else None,
        )
