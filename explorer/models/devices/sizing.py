"""How much memory a checkpoint will take, known before its weights are downloaded."""

import math
import re
import sys
from collections import Counter
from contextlib import suppress

import torch
from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel

from explorer import scratch
from explorer.errors import ExplorerError
from explorer.models import anatomy
from explorer.models.checkpoint.store import Store
from explorer.models.checkpoint.stored import Headers, local_safetensors, read_headers
from explorer.models.devices.placement import Size
from explorer.models.devices.spreading import movable_blocks

_FLOATS = {"BF16": torch.bfloat16, "F16": torch.float16, "F32": torch.float32}


def size_of(skeleton: PreTrainedModel, config: PreTrainedConfig, store: Store, is_packed: bool = False) -> Size:
    """The modules count the values, since files also hold unused and doubled tensors. Packed ones are as stored."""
    values = anatomy.count_parameters(skeleton)
    blocks = [anatomy.count_parameters(block) for block in movable_blocks(skeleton).values()]
    size = Size(values, values - sum(blocks) + max(blocks, default=0), _stored_dtype(config, store))
    if not is_packed:
        return size
    shapes, packed, plain = _shapes(skeleton), 0, 0
    for shape, dtype in _headers(store).values():
        if dtype in _FLOATS and tuple(shape) in shapes:  # such as the embeddings, which take the model's dtype
            plain += math.prod(shape)
        else:
            packed += _bytes(shape, dtype)
    return size._replace(packed_bytes=packed, plain_values=plain)


def is_reshaped(skeleton: PreTrainedModel, store: Store) -> bool:
    """Whether loading makes tensors that no file holds, as when it stacks a layer's experts."""
    stored = {tuple(shape) for shape, _ in _headers(store).values()} if local_safetensors(store) else set()
    return any(not _shapes(block) <= stored for block in movable_blocks(skeleton).values())


def room_on_disk(store: Store, size: Size, is_copied: bool) -> int:
    """Offloaded safetensors are read where they lie. Whole layers never fill a share, so one more may go to disk."""
    if local_safetensors(store) and not is_copied:
        return sys.maxsize
    return max(scratch.free_space() - size.at_once_in(torch.float32), 0)


def _stored_dtype(config: PreTrainedConfig, store: Store) -> torch.dtype:
    if isinstance(config.dtype, torch.dtype):
        return config.dtype
    sizes = Counter[str]()
    for shape, dtype in _headers(store).values() if local_safetensors(store) else ():
        sizes[dtype] += _bytes(shape, dtype)
    return _FLOATS.get(sizes.most_common(1)[0][0], torch.float32) if sizes else torch.float32


def _shapes(module: nn.Module) -> set[tuple[int, ...]]:
    return {tuple(parameter.shape) for parameter in module.parameters()}


def _headers(store: Store) -> Headers:
    with suppress(ExplorerError):  # loading says what is wrong with the files
        return read_headers(store)
    return {}


def _bytes(shape: list[int], dtype: str) -> int:
    bits = re.search(r"\d+", dtype)
    return math.prod(shape) * int(bits[0] if bits else 8) // 8
