"""Holds each norm's scale fixed for the gradient, so that what follows a sum is linear in its terms."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

# In a norm that is written out, one of these gives the scale: one number for each token.
_SCALES = {"rsqrt", "sqrt", "pow", "norm", "linalg_vector_norm", "std", "var"}


class FrozenScales(TorchFunctionMode):
    def __init__(self, vocabulary: int | None) -> None:
        """A tanh over the `vocabulary` is a soft cap, whose gain is held fixed too."""
        super().__init__()
        self._vocabulary, self.saw_cap = vocabulary, False

    def __torch_function__(self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        if func is functional.layer_norm:
            return _layer_norm(*args, **(kwargs or {}))
        if func is functional.rms_norm:
            return _rms_norm(*args, **(kwargs or {}))
        result, name = func(*args, **(kwargs or {})), getattr(func, "__name__", "").strip("_")
        if not isinstance(result, Tensor) or not result.requires_grad or not result.ndim:
            return result
        if name == "tanh" and result.shape[-1] == self._vocabulary:
            self.saw_cap = True
            return args[0] * (result / args[0]).nan_to_num(1).detach()
        return result.detach() if name in _SCALES and result.shape[-1] == 1 else result


def _layer_norm(
    input: Tensor, normalized_shape: Any, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    axes = tuple(range(-len(normalized_shape), 0))
    scaled = _rms_norm(input.float() - input.float().mean(dim=axes, keepdim=True), normalized_shape, weight, eps)
    return (scaled if bias is None else scaled + bias).to(input.dtype)


def _rms_norm(input: Tensor, normalized_shape: Any, weight: Tensor | None = None, eps: float | None = None) -> Tensor:
    squares = input.detach().float().square().mean(dim=tuple(range(-len(normalized_shape), 0)), keepdim=True)
    scaled = input * (squares + (torch.finfo(input.dtype).eps if eps is None else eps)).rsqrt()
    return (scaled if weight is None else scaled * weight).to(input.dtype)
