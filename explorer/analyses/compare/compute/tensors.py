"""A model's tensors one at a time, under names that hold across prefixes, old spellings and adapters."""

import re
import zipfile
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import safe_open
from torch import Tensor, nn
from transformers import PreTrainedModel

from explorer.models.checkpoint.store import Store
from explorer.models.devices import offload
from explorer.models.quiet import quietly_loading
from explorer.models.tree import ties

_OLD_NAMES = {"gamma": "weight", "beta": "bias"}
_BUFFERS = re.compile(r"(\b(attn|attention)\.(bias|masked_bias)|inv_freq|position_ids)$")


class Entry(NamedTuple):
    name: str
    shape: tuple[int, ...]
    read: Callable[[], Tensor]


Tensors = dict[str, Entry]
"""By common name."""


def common_name(name: str, hf: PreTrainedModel) -> str:
    owner, dot, last = name.removeprefix(f"{hf.base_model_prefix}.").rpartition(".")
    return owner + dot + (_OLD_NAMES.get(last, last) if "norm" in owner.lower() else last)


def stored(store: Store, hf: PreTrainedModel) -> Tensors:
    """Under the names that the files have. `hf` can be on the meta device."""
    with quietly_loading(f"the weights of {store.name}"):
        return {common_name(entry.name, hf): entry for path in store.local_weights() for entry in _entries(path)}


def _entries(path: Path) -> list[Entry]:
    if path.suffix != ".safetensors":
        held = torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
        return [Entry(name, tuple(tensor.shape), tensor.detach) for name, tensor in held.items()]
    with safe_open(path, framework="pt") as file:
        return [
            Entry(name, tuple(file.get_slice(name).get_shape()), partial(_read, path, name))
            for name in file.offset_keys()
        ]


def _read(path: Path, name: str) -> Tensor:
    """The file is mapped anew for each, so that what has been read doesn't stay in memory."""
    with safe_open(path, framework="pt") as file:
        tensor: Tensor = file.get_tensor(name)
        return tensor


def as_weights(tensors: Tensors, hf: PreTrainedModel) -> Tensors:
    """Without buffers, under the model's own names where it has them, and in its order."""
    own = {common_name(name, hf): name for name, _ in hf.named_parameters(remove_duplicate=False)}
    buffers = {common_name(name, hf) for name, _ in hf.named_buffers()}
    keys = [key for key in dict.fromkeys((*own, *tensors)) if key in tensors]
    prefix = f"{hf.base_model_prefix}."
    return {
        key: tensors[key]._replace(name=own.get(key, (prefix if tensors[key].name.startswith(prefix) else "") + key))
        for key in keys
        if key in own or not (key in buffers or _BUFFERS.search(key))
    }


def tied_names(hf: PreTrainedModel) -> list[tuple[str, str]]:
    return [(common_name(name, hf), common_name(first, hf)) for name, first in ties(hf).items()]


def in_memory(hf: PreTrainedModel) -> Tensors:
    """With an adapter's layers merged, each on a copy and only when it is read."""
    entries: list[Entry] = []

    def visit(path: str, module: Any) -> None:
        if hasattr(module, "modules_to_save") and hasattr(module, "original_module"):
            visit(path, next(iter(module.modules_to_save.values()), module.original_module))
        elif hasattr(module, "get_base_layer"):
            for name, tensor in module.get_base_layer().named_parameters():
                entries.append(Entry(path + name, tuple(tensor.shape), partial(_merged, module, name)))
        elif hasattr(module, "token_adapter"):
            visit(path, module.token_adapter)
        else:
            entries.extend(
                Entry(path + name, tuple(p.shape), partial(offload.values_of, module, name))
                for name, p in module.named_parameters(recurse=False)
            )
            for name, child in module.named_children():
                visit(f"{path}{name}.", child)

    visit("", hf)
    tied = ties(hf)
    return {common_name(entry.name, hf): entry for entry in entries if entry.name not in tied}


def _merged(layer: nn.Module, name: str) -> Tensor:
    with offload.at_hand(*layer.modules()):
        copy: Any = deepcopy(layer).float()
    with torch.no_grad(), quietly_loading("the adapter's merged weights"):
        wrapper = copy
        while hasattr(wrapper, "base_layer"):  # there is one for each adapted parameter
            wrapper.merge()
            wrapper = wrapper.base_layer
    merged: Tensor = copy.get_base_layer().get_parameter(name).detach()
    return merged
