"""Holds each norm's scale fixed for the gradient, so that what follows a sum is linear in its terms."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from types import MethodType
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import BackwardCFunction
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from explorer.errors import Unavailable
from explorer.runtime import hooks, overrides
from explorer.runtime.hooks import ModuleCall, tensors_in
from explorer.runtime.mixed_precision import float32_linear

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
        name = getattr(func, "__name__", "").strip("_")
        if name == "linear" and len(args[1]) == self._vocabulary and args[0].dtype == torch.float32:
            return float32_linear(*args, **(kwargs or {}))
        result = func(*args, **(kwargs or {}))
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


@contextmanager
def plain_norms(hf: nn.Module) -> Iterator[None]:
    """A fused norm is one operation, whose scale can't be held fixed.

    Where a kernel has only replaced a module's `forward`, as the hub's do, the class's own runs instead.
    """

    def class_forward(module: nn.Module, _: Any, /, *args: Any, **kwargs: Any) -> Any:
        return type(module).forward(module, *args, **kwargs)

    def check(call: ModuleCall) -> None:
        _, module, args, _, output = call
        if isinstance(output, Tensor) and _has_custom_kernel(output.grad_fn, {one.grad_fn for one in tensors_in(args)}):
            raise Unavailable(
                f"{type(hf).__name__} has no direct effects, because its {type(module).__name__} is a fused kernel, "
                "whose scale can't be held fixed. Load it with use_kernels=False, or try ablation."
            )

    norms = {path: module for path, module in hf.named_modules() if type(module).__name__.endswith("Norm")}
    with hooks.watching(norms.items(), check), ExitStack() as stack:
        for module in norms.values():
            if isinstance(vars(module).get("forward"), MethodType):
                stack.enter_context(overrides.around_forward([module], partial(class_forward, module)))
        yield


def _has_custom_kernel(node: Any, seen: set[Any]) -> bool:
    """In the graph behind `node`, back to those that are `seen`."""
    if node is None or node in seen:
        return False
    seen.add(node)
    return isinstance(node, BackwardCFunction) or any(_has_custom_kernel(one, seen) for one, _ in node.next_functions)
