"""The modules and parameters of a model."""

import torch
from transformers import PreTrainedModel

from explorer.engine.anatomy import count_parameters
from explorer.records.model import ModuleInfo, TensorInfo, Tree


def module_tree(hf: PreTrainedModel, notes: tuple[str, ...] = ()) -> Tree:
    first_names: dict[int, str] = {}
    tensors, tied = [], {}
    for name, parameter in hf.named_parameters(remove_duplicate=False):
        if (first := first_names.setdefault(id(parameter), name)) == name:
            tensors.append(TensorInfo(name, tuple(parameter.shape), dtype_name(parameter.dtype)))
        else:
            tied[name] = first
    modules = [
        ModuleInfo(name, type(module).__name__, module.extra_repr())
        for name, module in hf.named_modules(remove_duplicate=False)
    ]
    return Tree(type(hf).__name__, count_parameters(hf), tensors, modules, tied, notes=notes)


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
