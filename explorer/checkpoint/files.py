"""Which of a model's files we need, and what a folder holds of them."""

import json
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from explorer.errors import ExplorerError

CONFIG = "config.json"
# In transformers' order of preference. A repository often holds the same weights in several formats.
WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")

_SETTINGS = (
    "generation_config.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
)
_VOCABULARIES = ("merges.txt", "bpe.codes", "*.spm", "*.model", "*vocab*.txt", "*vocab*.json", "tokenizer.json")


def small_files(names: Iterable[str]) -> list[str]:
    """The config and the tokenizer. The config is last, so that a folder which has it has the rest too."""
    return _matching(names, (*_SETTINGS, *_VOCABULARIES, CONFIG))


def has_vocabulary(folder: Path) -> bool:
    return bool(_matching((path.name for path in folder.iterdir()), _VOCABULARIES))


def preferred_weights(names: Iterable[str]) -> str | None:
    """The weights file, or index of shards, that transformers would pick."""
    return next(iter(_matching(names, WEIGHTS)), None)


def shards(folder: Path, weights: str) -> list[str]:
    """The files that hold the tensors of a weights file or an index."""
    if not weights.endswith(".json"):
        return [weights]
    return sorted(set(read_json(folder / weights)["weight_map"].values()))


def local_weights(folder: Path) -> list[Path]:
    """The folder's weights files, or nothing unless they are all there."""
    weights = preferred_weights(path.name for path in folder.iterdir())
    paths = [folder / name for name in shards(folder, weights)] if weights else []
    return paths if all(path.is_file() for path in paths) else []


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise ExplorerError(f"Can't read {path}: {error}. Fix or replace the file.") from error
    if not isinstance(content, dict):
        raise ExplorerError(f"{path} doesn't hold a JSON object. Fix or replace the file.")
    return content


def _matching(names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    top_level = sorted(name for name in names if "/" not in name)
    return [name for pattern in patterns for name in top_level if fnmatch(name, pattern)]
