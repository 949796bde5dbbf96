"""Shares a model's blocks among devices, and has accelerate fetch those that are offloaded.

All but the blocks stays on the first device. Every pass needs it, and the lens and most replays need nothing else.
"""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import accelerate
from torch import nn
from transformers import PreTrainedModel
from transformers.integrations import accelerate as integration

from explorer.compat.torch_internals import own_members
from explorer.compat.transformers_internals import never_moved
from explorer.models import anatomy
from explorer.records.max_memory import MaxMemory

DeviceMap = dict[str, int | str]


def movable_blocks(hf: PreTrainedModel) -> dict[str, nn.Module]:
    """By path. Those that share a tensor with another part stay put."""
    uses = Counter(id(parameter) for _, parameter in hf.named_parameters(remove_duplicate=False))
    blocks = {block for block in anatomy.find_blocks(hf) if {uses[id(one)] for one in block.parameters()} == {1}}
    return {path: module for path, module in hf.named_modules() if module in blocks}


def device_map(hf: PreTrainedModel, shares: MaxMemory) -> DeviceMap:
    """The places fill in order, and the last takes what is left."""
    blocks, places = movable_blocks(hf), list(shares)
    sizes = {path: _bytes(block) for path, block in blocks.items()}
    mapped: DeviceMap = dict.fromkeys(_around("", hf, set(blocks)), places[0])
    fetched = max(sizes.values(), default=0) if {"cpu", "disk"} & set(places[1:]) else 0
    room = shares[places[0]] - (_bytes(hf) - sum(sizes.values())) - fetched
    for path, size in sizes.items():
        while size > room and len(places) > 1:
            del places[0]
            room = shares[places[0]]
        mapped[path], room = places[0], room - size
    return mapped


def spread(hf: PreTrainedModel, shares: MaxMemory, folder: str | None) -> None:
    """A model that is in CPU memory."""
    mapped = device_map(hf, shares)
    _dispatch(hf, shares)(hf, mapped, offload_dir=folder, skip_keys=never_moved(hf))


@contextmanager
def fetching_whole_blocks(skeleton: PreTrainedModel, shares: MaxMemory) -> Iterator[None]:
    """For `from_pretrained`, which doesn't pass these options on."""
    names = vars(integration)
    original, names["dispatch_model"] = names["dispatch_model"], _dispatch(skeleton, shares)
    try:
        yield
    finally:
        names["dispatch_model"] = original


def _dispatch(hf: PreTrainedModel, shares: MaxMemory) -> Any:
    """Fetched a module at a time, a weight that its parent reads, as Mamba's are, would silently be garbage."""
    classes = {type(block).__name__ for block in anatomy.find_blocks(hf)}
    logging.getLogger("accelerate.big_modeling").setLevel(logging.ERROR)  # our own note says what is offloaded
    return partial(accelerate.dispatch_model, preload_module_classes=list(classes), main_device=next(iter(shares)))


def _around(prefix: str, module: nn.Module, blocks: set[str]) -> Iterator[str]:
    """The largest parts that have no block in them."""
    tensors, children = own_members(module)
    yield from (prefix + name for name in tensors if getattr(module, name) is not None)
    for name, child in children.items():
        if child and any(block.startswith(f"{prefix}{name}.") for block in blocks):
            yield from _around(f"{prefix}{name}.", child, blocks)
        elif child is not None and prefix + name not in blocks:
            yield prefix + name


def _bytes(module: nn.Module) -> int:
    return sum(parameter.nbytes for parameter in module.parameters())
