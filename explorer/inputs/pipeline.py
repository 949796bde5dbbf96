"""The components of a Rust tokenizer, by name."""

import json
from typing import Any

from tokenizers import Tokenizer

from explorer.records.tokens import Pipeline


def describe(backend: Tokenizer) -> Pipeline:
    return Pipeline(
        normaliser=_name(backend.normalizer),
        pre_tokenizer=_name(backend.pre_tokenizer),
        model=type(backend.model).__name__,
        template=_name(backend.post_processor),
        decoder=_name(backend.decoder),
    )


def _name(component: Any) -> str | None:
    if component is None:
        return None
    return ", ".join(dict.fromkeys(_types(json.loads(component.__getstate__())))) or None


def _types(state: dict[str, Any]) -> list[str]:
    if state["type"] != "Sequence":
        return [state["type"]]
    parts = next(value for value in state.values() if isinstance(value, list))
    return [name for part in parts for name in _types(part)]
