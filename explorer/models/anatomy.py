"""What a model's structure says about it. All of this works before its weights have loaded."""

import inspect
import math
import re
from collections import Counter
from collections.abc import Iterator

import torch
from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel

from explorer.errors import Unavailable

HALF_DTYPES = (torch.float16, torch.bfloat16)

_ATTENTION = re.compile(r"Attention|Attn|MLA$")
_POSITION_TABLE = re.compile(r"(^|\.)(wpe|position_embeddings?|positions_embed|embed_positions)$")


def token_limit(hf: PreTrainedModel) -> int | None:
    """The most tokens that the model can take, which can be fewer than its config says."""
    config = hf.config.get_text_config()
    limits = [_setting(config, name) for name in ("max_position_embeddings", "max_seq_len")]
    if getattr(config, "axial_pos_embds", False):
        limits.append(math.prod(config.axial_pos_shape))
    if config is hf.config and hf.main_input_name == "input_ids":
        for name, module in hf.named_modules():
            if isinstance(module, nn.Embedding) and module.padding_idx is not None and _POSITION_TABLE.search(name):
                # RoBERTa and its kin number positions from just past the padding id.
                limits.append(module.num_embeddings - module.padding_idx - 1)
    return min((limit for limit in limits if limit and limit > 0), default=None)


def layers_and_heads(hf: PreTrainedModel) -> tuple[int | None, int | None]:
    """As the config states them. A run counts for itself."""
    config = hf.config if hf.config.is_encoder_decoder else hf.config.get_text_config()
    return _setting(config, "num_hidden_layers"), _setting(config, "num_attention_heads")


def find_blocks(hf: PreTrainedModel) -> list[nn.Module]:
    """The members of the lists that hold attention, or else of the largest list. Those for images just never run."""
    lists = list(_outermost_lists(hf))
    attending = [blocks for blocks in lists if any(map(is_attention, blocks.modules()))]
    chosen = attending or sorted(lists, key=count_parameters)[-1:]
    return list(dict.fromkeys(block for blocks in chosen for block in _members(blocks)))


def is_attention(module: nn.Module) -> bool:
    return bool(_ATTENTION.search(type(module).__name__))


def _outermost_lists(module: nn.Module) -> Iterator[nn.ModuleList]:
    for child in module.children():
        yield from [child] if isinstance(child, nn.ModuleList) else _outermost_lists(child)


def _members(blocks: nn.ModuleList) -> Iterator[nn.Module]:
    for block in blocks:
        yield from _members(block) if isinstance(block, nn.ModuleList) else [block]


def repeated_blocks(hf: PreTrainedModel) -> dict[str, int]:
    """The blocks that the config has run more than once, as ALBERT's does, with how often."""
    layers, groups = _setting(hf.config, "num_hidden_layers"), _setting(hf.config, "num_hidden_groups")
    if not layers or not groups or layers <= groups:
        return {}
    paths = {module: path for path, module in hf.named_modules()}
    turns = Counter(int(layer / (layers / groups)) for layer in range(layers))
    return {paths[block]: turns[index] for index, block in enumerate(find_blocks(hf))}


def coarsest_dtype(hf: PreTrainedModel) -> torch.dtype:
    """`hf.dtype` is only the first parameter's, and a half-precision model can keep some in float32."""
    return next((parameter.dtype for parameter in hf.parameters() if parameter.dtype in HALF_DTYPES), hf.dtype)


def count_parameters(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def _setting(config: PreTrainedConfig, name: str) -> int | None:
    try:
        value = getattr(config, name, None)
    except RuntimeError:  # it differs from layer to layer
        return None
    return value if isinstance(value, int) else None


def check_takes_text(hf: PreTrainedModel) -> None:
    if hf.main_input_name != "input_ids" and not takes(hf, "input_ids"):
        raise Unavailable(
            f"{type(hf).__name__} takes {hf.main_input_name}, not a text, so only the Model view applies to it."
        )


def takes(hf: PreTrainedModel, argument: str) -> bool:
    return argument in inspect.signature(hf.forward).parameters
