"""Two models' configs and parameter counts. Neither needs its weights."""

import json
from collections import Counter

from torch import nn

from explorer.analyses.compare.results import Designs, Setting, Share
from explorer.models import anatomy
from explorer.models.checkpoint.settings import listed
from explorer.models.model import LoadedModel
from explorer.runtime.model_inputs import token_table

_PARTS = (
    "token embeddings",
    "position, segment",
    "embedding projection",
    "attention",
    "feed-forward",
    "norms",
    "head, pooler",
)


def designs(a: LoadedModel, b: LoadedModel, names: tuple[str, str]) -> Designs:
    first, second = _config(a), _config(b)
    settings = [
        Setting(key, first.get(key), second.get(key), "a" if key not in second else "b" if key not in first else None)
        for key in dict.fromkeys((*first, *second))
    ]
    differing = sorted(
        (s for s in settings if s.a != s.b or (s.only_in and (s.a, s.b) != (None, None))), key=lambda s: s.only_in or ""
    )
    (counts, details), (other_counts, other_details) = _parameters(a), _parameters(b)
    shares = [
        Share(part, counts[part], other_counts[part], (details.get(part, ""), other_details.get(part, "")))
        for part in _PARTS
        if counts[part] or other_counts[part]
    ]
    return Designs(names, differing, [s for s in settings if s.a == s.b and not s.only_in], shares)


def _config(model: LoadedModel) -> dict[str, object]:
    values = listed((model.stored_config or model.hf.config).to_dict(), None)
    return {setting.key: json.loads(setting.value) for setting in values if setting.key != "transformers_version"}


def _parameters(model: LoadedModel) -> tuple[Counter[str], dict[str, str]]:
    """Tied weights count once, under the first part that has them."""
    hf = model.quantised.unpacked if model.quantised else model.hf
    blocks, table = anatomy.find_blocks(hf), token_table(hf)
    in_blocks = {module for block in blocks for module in block.modules()}
    attending = {inner for module in in_blocks if anatomy.is_attention(module) for inner in module.modules()}
    in_table = set(table.modules() if isinstance(table, nn.Module) else ())
    counts, seen, before_blocks = Counter[str](), set[int](), True
    for module in sorted(hf.modules(), key=lambda module: module not in in_table):
        before_blocks &= module not in in_blocks
        if "Norm" in type(module).__name__:
            part = "norms"
        elif module in in_blocks:
            part = "attention" if module in attending else "feed-forward"
        elif module in in_table:
            part = "token embeddings"
        elif isinstance(module, nn.Embedding) or "Position" in type(module).__name__:
            part = "position, segment"
        else:
            part = "embedding projection" if before_blocks and module is not hf else "head, pooler"
        own = [tensor for tensor in module.parameters(recurse=False) if id(tensor) not in seen]
        seen |= set(map(id, own))
        counts[part] += sum(tensor.numel() for tensor in own)
    runs = sum(anatomy.repeated_blocks(hf).values())
    layers = ("1 block" if len(blocks) == 1 else f"{len(blocks)} blocks") + (f" run {runs}×" if runs else "")
    shape = getattr(getattr(table, "weight", None), "shape", ())
    return counts, {"token embeddings": "×".join(map(str, shape)), "attention": layers, "feed-forward": layers}
