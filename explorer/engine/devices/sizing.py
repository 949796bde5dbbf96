"""How much memory a checkpoint will take, known before its weights are downloaded."""

import math
import re
import sys
from collections import Counter
from contextlib import suppress

import torch
from transformers import PreTrainedConfig, PreTrainedModel

from explorer import scratch
from explorer.checkpoint.store import Store
from explorer.checkpoint.stored import local_safetensors, read_headers
from explorer.engine import anatomy
from explorer.engine.devices.placement import Size
from explorer.engine.devices.spreading import movable_blocks
from explorer.errors import ExplorerError

_HALVES = {"BF16": torch.bfloat16, "F16": torch.float16}


def size_of(skeleton: PreTrainedModel, config: PreTrainedConfig, store: Store, is_packed: bool) -> Size:
    """The modules count the values, since files also hold unused and doubled tensors. Packed ones are as stored."""
    values = anatomy.count_parameters(skeleton)
    blocks = [anatomy.count_parameters(block) for block in movable_blocks(skeleton).values()]
    packed = sum(_bytes_by_dtype(store).values()) if is_packed else None
    return Size(values, values - sum(blocks) + max(blocks, default=0), stored_dtype(config, store), packed)


def stored_dtype(config: PreTrainedConfig, store: Store) -> torch.dtype:
    if isinstance(config.dtype, torch.dtype):
        return config.dtype
    commonest = _bytes_by_dtype(store).most_common(1) if local_safetensors(store) else []
    return _HALVES.get(commonest[0][0], torch.float32) if commonest else torch.float32


def room_on_disk(store: Store, is_copied: bool) -> int:
    """Offloaded safetensors are read where they lie."""
    return sys.maxsize if local_safetensors(store) and not is_copied else scratch.free_space()


def _bytes_by_dtype(store: Store) -> Counter[str]:
    sizes = Counter[str]()
    with suppress(ExplorerError):  # loading says what is wrong with the files
        for shape, dtype in read_headers(store).values():
            bits = re.search(r"\d+", dtype)
            sizes[dtype] += math.prod(shape) * int(bits[0] if bits else 8) // 8
    return sizes
