"""Sliding-window attention in memory that grows with the text, and not with its square.

transformers spells a window out as a mask of every query against every key, and the fused kernel copies that to
floats: 5 GB at 32,000 tokens. Here the mask is a recipe, and attention runs a block of queries at a time.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from transformers.masking_utils import ALL_MASK_ATTENTION_FUNCTIONS, sdpa_mask

from explorer.compat.torch_internals import COPY_OPERATION, map_tensors, tensor_without_values
from explorer.models.devices import memory

_LARGEST_WHOLE = 1 << 22
_QUERIES_AT_ONCE = 512
# The mask, what it is made from, and the kernel's copy.
_BYTES_PER_CELL = 6


class WindowMask(Tensor):
    """It holds no values. A model that reads it itself gets the whole mask, which is slow but right."""

    recipe: dict[str, Any]

    @staticmethod
    def __new__(cls: Any, recipe: dict[str, Any], device: torch.device) -> Any:
        shape = recipe["batch_size"], 1, recipe["q_length"], recipe["kv_length"]
        return tensor_without_values(cls, shape, torch.bool, device)

    def __init__(self, recipe: dict[str, Any], device: torch.device) -> None:
        self.recipe = recipe

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        kwargs = kwargs or {}
        if func is COPY_OPERATION and kwargs.get("dtype") in (None, torch.bool):
            return cls(args[0].recipe, kwargs.get("device") or args[0].device)  # as accelerate does between GPUs
        args, kwargs = map_tensors(cls._whole, (args, kwargs), cls)
        return func(*args, **kwargs)

    def rows(self, queries: slice | list[int]) -> Tensor:
        """Against every key."""
        keys = range(self.shape[3])
        if isinstance(queries, slice):
            return self.part(range(self.shape[2])[queries], keys)
        return torch.cat([self.part(range(query, query + 1), keys) for query in queries], dim=2)

    def part(self, queries: range, keys: range) -> Tensor:
        recipe: dict[str, Any] = self.recipe | {
            "q_length": len(queries),
            "q_offset": self.recipe["q_offset"] + queries.start,
            "kv_length": len(keys),
            "kv_offset": self.recipe["kv_offset"] + keys.start,
            "allow_is_causal_skip": False,
            "allow_is_bidirectional_skip": False,
        }
        mask = sdpa_mask(**recipe)
        assert mask is not None
        return mask.to(self.device)

    def keys_in_reach(self, queries: range) -> range:
        shift, window = int(self.recipe["q_offset"] - self.recipe["kv_offset"]), self.recipe["local_size"]
        ahead = 0 if self.recipe["allow_is_causal_skip"] else window
        return range(max(queries.start + shift - window, 0), min(queries.stop + shift + ahead, self.shape[3]))

    def _whole(self) -> Tensor:
        if self.numel() * _BYTES_PER_CELL > memory.free_memory(self.device):
            raise MemoryError
        return self.rows(slice(None))


@contextmanager
def lazy_masks() -> Iterator[None]:
    original, thread = ALL_MASK_ATTENTION_FUNCTIONS["sdpa"], threading.get_ident()

    def make(*args: Any, **recipe: Any) -> Any:
        if args or threading.get_ident() != thread or not _is_large_window(recipe):
            return original(*args, **recipe)
        defaults = {"q_offset": 0, "kv_offset": 0, "allow_is_causal_skip": True}
        return WindowMask(defaults | recipe, torch.device(recipe.get("device", "cpu")))

    ALL_MASK_ATTENTION_FUNCTIONS["sdpa"] = make
    try:
        yield
    finally:
        ALL_MASK_ATTENTION_FUNCTIONS["sdpa"] = original


def _is_large_window(recipe: dict[str, Any]) -> bool:
    """transformers allows neither skip when it has laid another pattern over the window."""
    is_plain = recipe.get("allow_is_causal_skip", True) or recipe.get("allow_is_bidirectional_skip")
    window, keys = recipe.get("local_size"), recipe["kv_length"]
    return bool(is_plain and window and window <= keys and recipe["q_length"] * keys > _LARGEST_WHOLE)


def attend(chosen: Callable[..., Any], _eager: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The model's own attention function. Under a WindowMask, each block of queries meets only the keys in reach."""
    mask = args[4] if len(args) > 4 else kwargs.get("attention_mask")
    has_bias = any(isinstance(value, Tensor) and value.ndim == 4 and value is not mask for value in kwargs.values())
    if not isinstance(mask, WindowMask) or len(args) < 4 or has_bias:
        return chosen(*args, **kwargs)
    module, query, key, value = args[:4]
    if (query.shape[2], key.shape[2]) != mask.shape[2:]:
        return chosen(*args, **kwargs)
    kwargs.pop("attention_mask", None)
    outputs = []
    for start in range(0, query.shape[2], _QUERIES_AT_ONCE):
        queries = range(start, min(start + _QUERIES_AT_ONCE, query.shape[2]))
        keys = mask.keys_in_reach(queries)
        parts = (one[:, :, some.start : some.stop] for one, some in ((query, queries), (key, keys), (value, keys)))
        outputs.append(chosen(module, *parts, mask.part(queries, keys), *args[5:], **kwargs)[0])
    return torch.cat(outputs, dim=1), None
