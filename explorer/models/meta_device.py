"""Faster building of modules on the meta device, where tensors have a shape and no values."""

from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_FILLS = {"normal_", "uniform_", "kaiming_uniform_"}
# What rotary frequencies and position ids are made with.
_ARITHMETIC = {"div", "mul", "pow", "__rdiv__", "__rpow__"}
_SMALL = 1 << 16


class QuickMetaOperations(TorchFunctionMode):
    """torch does these in Python on the meta device, and spends a second importing sympy and its compiler for them."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(function, "__name__", None), kwargs or {}
        if name in _FILLS and (tensor := args[0] if args else kwargs["tensor"]).is_meta:
            return tensor
        if name == "arange" and str(kwargs.get("device")) == "meta":
            return function(*args, **kwargs | {"device": "cpu"}).to("meta")
        if name == "empty_like" and _is_small_meta(args[0]) and kwargs.keys() == {"device"}:
            return torch.empty(args[0].shape, dtype=args[0].dtype, **kwargs)
        if name in _ARITHMETIC and not kwargs and _is_small_meta(args[0]) and isinstance(args[1], int | float):
            return function(torch.ones(args[0].shape, dtype=args[0].dtype, device="cpu"), args[1]).to("meta")
        return function(*args, **kwargs)


def _is_small_meta(value: object) -> bool:
    return isinstance(value, Tensor) and value.is_meta and value.numel() <= _SMALL
