"""The modules and parameters of a model."""

from typing import NamedTuple

from torch import Tensor, nn
from transformers import PreTrainedModel

from explorer.models import anatomy
from explorer.models.devices import offload
from explorer.models.devices.placement import dtype_name
from explorer.records.model import ModuleInfo, TensorInfo, Tree

PACKED = "packed"


class Quantised(NamedTuple):
    scheme: str
    unpacked: PreTrainedModel
    """The same model without quantisation, on the meta device. It has the true shapes."""


def module_tree(hf: PreTrainedModel, quantised: Quantised | None, notes: tuple[str, ...]) -> Tree:
    shapes = quantised.unpacked if quantised else hf
    held, places = dict(hf.named_parameters(remove_duplicate=False)), offload.places_of(hf)

    def describe(name: str, true: Tensor) -> TensorInfo:
        real = held.get(name)
        if quantised and hf is shapes:
            return TensorInfo(name, tuple(true.shape), "as stored")  # only loading tells which are packed
        if real is None:
            return TensorInfo(name, tuple(true.shape), PACKED)
        dtype = PACKED if quantised and is_packed(real, true) else dtype_name(real.dtype)
        return TensorInfo(name, tuple(true.shape), dtype, places.get(name), real.nbytes)

    if quantised:
        notes += (f"Quantised ({quantised.scheme}). Shapes and counts are those of the weights, not of packed bytes.",)
    return Tree(
        architecture=type(hf).__name__,
        parameters=anatomy.count_parameters(shapes),
        tensors=[describe(name, parameter) for name, parameter in shapes.named_parameters()],
        modules=[
            ModuleInfo(name, type(module).__name__, module.extra_repr())
            for name, module in shapes.named_modules(remove_duplicate=False)
        ],
        tied=ties(shapes),
        repeated=anatomy.repeated_blocks(shapes),
        quantisation=quantised.scheme if quantised else None,
        notes=notes,
    )


def ties(model: nn.Module) -> dict[str, str]:
    """Each later name of a parameter, with its first."""
    first: dict[int, str] = {}
    named = model.named_parameters(remove_duplicate=False)
    return {name: first[id(tensor)] for name, tensor in named if first.setdefault(id(tensor), name) != name}


def is_packed(real: Tensor, true: Tensor) -> bool:
    """Whether its values are codes that mean nothing without a scale."""
    plain = type(real) in (Tensor, nn.Parameter) and real.is_floating_point() and real.element_size() > 1
    return not plain or real.shape != true.shape
