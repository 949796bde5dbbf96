"""torch's ways to write a matrix product for each head, as one."""

from typing import Any, NamedTuple

import torch
from torch import Tensor


class Product(NamedTuple):
    first: Tensor
    second: Tensor
    result: Tensor
    scale: float | None = None
    """For baddbmm, which also adds a tensor."""
    orders: tuple[str, str, str] | None = None
    """For einsum, the equations that lay each of the three out as matmul has them."""

    def matrices(self) -> tuple[Tensor, Tensor, Tensor]:
        """(head, m, c), (head, c, n) and (head, m, n). Keys that heads share are repeated."""
        tensors = [self.first, self.second, self.result]
        if self.orders:
            tensors = [torch.einsum(order, tensor) for order, tensor in zip(self.orders, tensors, strict=True)]
        heads = tensors[2].shape[:-2]
        first, second, result = (by_head(tensor.expand(*heads, -1, -1)) for tensor in tensors)
        return first, second, result


def by_head(tensor: Tensor) -> Tensor:
    return tensor.flatten(0, -3)


def as_product(name: str, args: tuple[Any, ...], kwargs: dict[str, Any], result: Tensor) -> Product | None:
    if name in ("matmul", "bmm") and len(args) == 2 and args[1].ndim >= 2:
        return Product(args[0], args[1], result)
    if name == "baddbmm":
        first, second = args[1:3] if len(args) >= 3 else (kwargs["batch1"], kwargs["batch2"])
        return Product(first, second, result, scale=float(kwargs.get("alpha", 1)))
    if name == "einsum" and len(args) == 3 and isinstance(args[0], str) and (orders := _orders(args[0])):
        return Product(args[1], args[2], result, orders=orders)
    return None


def _orders(equation: str) -> tuple[str, str, str] | None:
    """None unless it is a matrix product."""
    operands, _, out = equation.replace(" ", "").partition("->")
    left, _, right = operands.partition(",")
    heads = "".join(axis for axis in out if axis in left and axis in right)
    axes = set(left) - set(right), set(left) - set(out), set(right) - set(left)
    if not heads or "." in equation or any(len(axis) != 1 for axis in axes):
        return None
    (m,), (c,), (n,) = axes
    return f"{left}->{heads}{m}{c}", f"{right}->{heads}{c}{n}", f"{out}->{heads}{m}{n}"
