"""Names the operations that a model really ran on one query's scores, by what each did."""

import torch
from torch import Tensor

from explorer.analyses.attention.results import Operation, Step
from explorer.runtime.attention.call import MASKING, Move

_MULTIPLYING, _DIVIDING = ("mul", "rmul", "imul"), ("div", "truediv", "itruediv")
_ADDING, _SUBTRACTING = ("add", "radd", "iadd"), ("sub", "isub")


def steps_of(moves: tuple[Move, ...], weights: Tensor, masked: Tensor) -> list[Step]:
    """Whatever changes only masked keys is the mask, and is shown once, just before the softmax."""
    named: list[tuple[Operation, float | None, Tensor]] = [("product", None, moves[0].result.float().cpu())]
    for move in moves[1:]:
        before, after = named[-1][2], move.result.float().cpu()
        if torch.allclose(after[~masked], before[~masked], rtol=1e-6, atol=0, equal_nan=True) and move.name != "tanh":
            continue
        operation, constant = _name(move)
        if operation == "scale" and named[-1][:2] == ("cap", 1):
            # Dividing, tanh and multiplying back are one soft cap.
            named.pop()
            if named[-1][0] == "scale" and constant and abs((named[-1][1] or 0) * constant - 1) < 1e-6:
                named.pop()
            operation = "cap"
        named.append((operation, constant, after.masked_fill(masked & (after <= MASKING), -torch.inf)))
    named += [("mask", None, named[-1][2].masked_fill(masked, -torch.inf)), ("softmax", None, weights)]
    return [Step(operation, values.numpy(), constant) for operation, constant, values in named]


def _name(move: Move) -> tuple[Operation, float | None]:
    if move.name in (*_MULTIPLYING, *_DIVIDING) and move.constant:
        return "scale", move.constant if move.name in _MULTIPLYING else 1 / move.constant
    if move.name == "tanh":
        return "cap", 1
    if move.name in _SUBTRACTING and move.constant:
        return "shift", -move.constant
    return "bias" if move.name in (*_ADDING, *_SUBTRACTING) else "other", None
