"""A checkpoint's config, and the class that is built from it."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import transformers
from transformers import AutoConfig, PreTrainedConfig, PreTrainedModel
from transformers.dynamic_module_utils import get_class_from_dynamic_module

from explorer.compat.hub_kernels import use_built_in_kernels
from explorer.errors import ExplorerError
from explorer.models.checkpoint import files
from explorer.models.checkpoint.store import Store
from explorer.models.quiet import quietly_loading


def read_config(store: Store, trust_remote_code: bool) -> PreTrainedConfig:
    stored = files.read_json(store.folder / files.CONFIG)
    model_type, has_code = stored.get("model_type"), "AutoConfig" in (stored.get("auto_map") or {})
    if model_type not in transformers.CONFIG_MAPPING and not (has_code and trust_remote_code):
        if has_code:
            raise ExplorerError(
                f"{store.name} needs its own Python code, which wasn't run. "
                "If you have read it and trust it, add --trust-remote-code."
            )
        if model_type is None:
            raise ExplorerError(f'The config.json of {store.name} names no "model_type". Add one, such as "bert".')
        raise ExplorerError(
            f"transformers {transformers.__version__} doesn't know {store.name}'s model type, {model_type!r}. "
            "A newer release may, with the newest transformers that it allows."
        )
    with quietly_loading(f"the config of {store.name}"), TemporaryDirectory() as scratch:
        # A clean copy, because transformers refuses the byte-order mark that an editor may leave.
        Path(scratch, files.CONFIG).write_text(json.dumps(stored))
        folder = store.folder if trust_remote_code else scratch
        config: PreTrainedConfig = AutoConfig.from_pretrained(folder, trust_remote_code=trust_remote_code)
    use_built_in_kernels(config)
    config.name_or_path = str(store.folder)
    return config


def model_class(config: PreTrainedConfig, store: Store, trust_remote_code: bool) -> Any:
    """The class that saved the checkpoint. Any other would load without complaint, with a random head."""
    own = (getattr(config, "auto_map", None) or {}) if trust_remote_code else {}
    references = [reference for auto, reference in own.items() if auto.startswith("AutoModel")]
    for name in config.architectures or []:
        if reference := next((r for r in references if r.endswith(f".{name}")), None):
            return get_class_from_dynamic_module(reference, store.folder)
        named = getattr(transformers, name, None)
        if isinstance(named, type) and issubclass(named, PreTrainedModel) and not references:
            return named
    if references:
        return get_class_from_dynamic_module(references[0], store.folder)
    base = transformers.MODEL_MAPPING[type(config)]
    return base[0] if isinstance(base, tuple) else base
