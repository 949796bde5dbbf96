"""Which of a model's files we need."""

import json
from collections.abc import Collection, Iterable
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from explorer.errors import ExplorerError
from explorer.models.checkpoint.health import refuse_pointer
from explorer.records.codec import parse_json

CONFIG = "config.json"
ADAPTER_CONFIG = "adapter_config.json"
PREPROCESSOR_CONFIG = "preprocessor_config.json"
GENERATION_CONFIG = "generation_config.json"
CHAT_TEMPLATE, MORE_TEMPLATES = "chat_template.jinja", "additional_chat_templates"
# In transformers' order of preference. A repository often holds the same weights in several formats.
WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")

_TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", CHAT_TEMPLATE)
_VOCABULARIES = (
    "merges.txt",
    "bpe.codes",
    "*.spm",
    "*.model",
    "*.tiktoken",
    "tekken.json",
    "*vocab*.txt",
    "*vocab*.json",
    "tokenizer.json",
)


def small_files(names: Collection[str], with_code: bool) -> list[str]:
    """The config and the tokenizer. The config is last, so that a folder which has it has the rest too."""
    code = ("*.py",) if with_code else ()
    return [name for name in names if fnmatch(name, f"{MORE_TEMPLATES}/*.jinja")] + matching(
        names,
        (*code, GENERATION_CONFIG, *_TOKENIZER_SETTINGS, *_VOCABULARIES, PREPROCESSOR_CONFIG, CONFIG, ADAPTER_CONFIG),
    )


def names_in(folder: Path) -> list[str]:
    return [path.name for path in folder.iterdir()]


def has_config(folder: Path) -> bool:
    return (folder / CONFIG).is_file() or (folder / ADAPTER_CONFIG).is_file()


def has_vocabulary(folder: Path) -> bool:
    return bool(matching(names_in(folder), _VOCABULARIES))


def tokenizer_files(folder: Path) -> list[Path]:
    return [folder / name for name in matching(names_in(folder), (*_TOKENIZER_SETTINGS, *_VOCABULARIES))]


def shards(folder: Path, weights: str) -> list[str]:
    """The files that hold the tensors of a weights file or an index."""
    if not weights.endswith(".json"):
        return [weights]
    if not isinstance(homes := read_json(folder / weights).get("weight_map"), dict):
        raise ExplorerError(f"{folder / weights} has no weight_map. Save the model again.")
    return sorted(set(homes.values()))


def read_json(path: Path) -> dict[str, Any]:
    refuse_pointer(path, "JSON")
    try:
        content = parse_json(path.read_bytes())
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise ExplorerError(f"{path} isn't valid JSON at {place}: {error.msg}. Fix or replace the file.") from error
    except UnicodeDecodeError as error:
        raise ExplorerError(f"{path} isn't UTF-8 text. Save it as UTF-8.") from error
    except (RecursionError, ValueError) as error:
        raise ExplorerError(f"{path} is nested too deeply, or has a huge number. Fix or replace the file.") from error
    if not isinstance(content, dict):
        raise ExplorerError(f"{path} doesn't hold a JSON object. Fix or replace the file.")
    return content


def first_architecture(config: dict[str, Any]) -> str:
    return str((config.get("architectures") or ["model"])[0])


def matching(names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    """Top-level files, in the order of the patterns."""
    top_level = sorted(name for name in names if "/" not in name and not name.startswith("."))
    return [name for pattern in patterns for name in top_level if fnmatch(name, pattern)]
