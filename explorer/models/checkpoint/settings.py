"""A config's values, listed."""

import json
from collections.abc import Iterator
from typing import Any

from explorer.errors import ExplorerError
from explorer.models.checkpoint import files
from explorer.models.checkpoint.store import Store
from explorer.records.model import Setting, Settings

# They describe the file, and aren't choices that could differ from a default.
_BOOKKEEPING = {"transformers_version", "_from_model_config", "architectures"}


def stored_settings(store: Store) -> Settings:
    """Straight from the files, for before transformers has imported, or when it doesn't know the model."""
    config = files.read_json(store.folder / files.CONFIG)
    note = "As config.json has it. The class's defaults aren't known."
    generation, problems = generation_values(store)
    return Settings(listed(config, None), listed(generation, None), notes=(note, *problems))


def generation_values(store: Store) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Nothing else depends on this file, so what is wrong with it is only a note."""
    path = store.folder / files.GENERATION_CONFIG
    try:
        return files.read_json(path) if path.is_file() else {}, ()
    except ExplorerError as problem:
        return {}, (str(problem),)


def listed(values: dict[str, Any], defaults: dict[str, Any] | None) -> list[Setting]:
    usual = dict(_flattened(defaults or {}))

    def default(key: str, value: Any) -> str | None:
        if defaults is None or key.rpartition(".")[2] in _BOOKKEEPING or usual.get(key) == value:
            return None
        return _as_json(usual[key]) if key in usual else "absent"

    return [
        Setting(key, _as_json(value), default(key, value))
        for key, value in _flattened(values)
        if not key.endswith("_name_or_path")
    ]


def quantisation_of(config: dict[str, Any]) -> str | None:
    """Such as `gptq, 4-bit`."""
    settings = config.get("quantization_config") or (config.get("text_config") or {}).get("quantization_config")
    if not isinstance(settings, dict):
        return None
    flagged = next((bits for bits in (4, 8) if settings.get(f"load_in_{bits}bit")), None)
    method = settings.get("quant_method") or ("bitsandbytes" if flagged else "unnamed scheme")
    bits = settings.get("bits") or flagged
    variant = settings.get("bnb_4bit_quant_type") if flagged == 4 else settings.get("format") or settings.get("fmt")
    return ", ".join(str(part) for part in (getattr(method, "value", method), bits and f"{bits}-bit", variant) if part)


def _flattened(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Plain values by name, then each nested group. Numbered keys, such as labels, keep their order."""
    for key in sorted(values, key=lambda key: (isinstance(values[key], dict), "" if str(key).isdigit() else key)):
        if isinstance(values[key], dict) and values[key]:
            yield from _flattened(values[key], f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", list(values[key]) if isinstance(values[key], tuple) else values[key]


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
