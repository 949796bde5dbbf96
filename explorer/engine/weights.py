"""Fills a model with its checkpoint's weights, or with random ones."""

import re
from copy import deepcopy
from pickle import UnpicklingError
from typing import Any, NamedTuple

import psutil
import torch
from safetensors import safe_open
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.quantizers.auto import AutoHfQuantizer

from explorer.checkpoint import files
from explorer.checkpoint.settings import quantisation_of
from explorer.checkpoint.store import Store
from explorer.checkpoint.stored import local_safetensors, read_headers
from explorer.engine.quiet import quietly_loading
from explorer.engine.seeding import seeded
from explorer.engine.tree import ties
from explorer.errors import ExplorerError


class Loaded(NamedTuple):
    hf: PreTrainedModel
    unused: tuple[str, ...] = ()
    random: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    unused_in_blocks: tuple[str, ...] = ()
    """Those of the unused that belong to a list of blocks which this model has, but shorter."""


def load_stored(
    model_class: Any,
    config: PreTrainedConfig,
    store: Store,
    device: torch.device,
    dtype: torch.dtype,
    state: dict[str, torch.Tensor] | None = None,
) -> Loaded:
    name, config = store.weights_name or "", deepcopy(config)
    if name not in files.WEIGHTS or (len(store.weights_names) == 1 and ".safetensors" in name):
        config.transformers_weights = name
    with quietly_loading(f"the weights of {store.name}") as warnings, seeded():
        try:
            hf, outcome = model_class.from_pretrained(
                None if state else store.folder,
                state_dict=state,
                config=config,
                dtype=dtype,
                device_map=None if device.type == "cpu" else device,
                use_safetensors=".safetensors" in name,
                weights_only=True,
                ignore_mismatched_sizes=True,  # so that we can name them
                output_loading_info=True,
            )
        except UnpicklingError as error:
            raise ExplorerError(
                f"{store.folder / name} holds more than tensors, and unpickling the rest could run any code. "
                "Save the model again with save_pretrained."
            ) from error
    if mismatched := sorted(outcome["mismatched_keys"]):
        key, stored, expected = mismatched[0]
        others = f", and {len(mismatched) - 1} more differ" if len(mismatched) > 1 else ""
        raise ExplorerError(
            f"The weights of {store.name} disagree with its config: {key} is {list(stored)} in the file and "
            f"{list(expected)} by config.json{others}. Use the config that they were saved with."
        )
    unused = {*outcome["unexpected_keys"], *_silently_unused(hf, store)}
    missing, dropped = sorted(outcome["missing_keys"]), _from_dropped_blocks(hf, outcome["unexpected_keys"])
    return Loaded(hf, tuple(sorted(unused)), tuple(missing), tuple(dict.fromkeys(warnings)), dropped)


def load_random(skeleton: PreTrainedModel, config: PreTrainedConfig, device: torch.device) -> Loaded:
    needed, free = sum(parameter.nbytes for parameter in skeleton.parameters()), psutil.virtual_memory().available
    if needed > free:
        raise ExplorerError(
            f"Random weights for this model take {needed / 1e9:,.0f} GB, and {free / 1e9:,.0f} GB of memory is free. "
            "Try a config with fewer layers."
        )
    with quietly_loading("random weights"), seeded():
        hf: Any = type(skeleton)._from_config(deepcopy(config), dtype=skeleton.dtype)
    return Loaded(hf.to(device).eval())


def check_quantisation(config: PreTrainedConfig, name: str) -> None:
    """Before any download. Given a scheme that it doesn't know, transformers would load the packed bytes as weights."""
    if not (scheme := quantisation_of(config.to_dict())):
        return
    settings = getattr(config, "quantization_config", None) or config.get_text_config().quantization_config
    problem = f"{name} is quantised ({scheme})"
    with quietly_loading(f"{name}, which is quantised ({scheme})"):
        if not AutoHfQuantizer.supports_quant_method(settings):
            raise ExplorerError(f"{problem}, a scheme that transformers can't run. Open the original model.")
        try:
            quantiser = AutoHfQuantizer.from_config(deepcopy(settings), pre_quantized=True)
            quantiser.validate_environment(device_map=None, weights_only=True)
        except ImportError as error:
            raise ExplorerError(f"{problem}, and a package is missing. {' '.join(str(error).split())}") from error


def untie_as_loading_would(skeleton: PreTrainedModel, store: Store) -> None:
    """transformers doesn't tie two tensors that the files hold with different values, as ALBERT's do."""
    if not (tied := ties(skeleton)):
        return
    try:
        opened = [safe_open(path, framework="pt") for path in local_safetensors(store)]
    except Exception:  # loading says what is wrong with the files, and the tree doesn't depend on them
        return
    homes = {name: file for file in opened for name in file.offset_keys()}
    for name, twin in tied.items():
        if name in homes and twin in homes and not homes[name].get_tensor(name).equal(homes[twin].get_tensor(twin)):
            owner, _, attribute = name.rpartition(".")
            setattr(skeleton.get_submodule(owner), attribute, deepcopy(skeleton.get_parameter(name)))


def _from_dropped_blocks(hf: PreTrainedModel, unused: set[str]) -> tuple[str, ...]:
    def unnumbered(name: str) -> str:
        return re.sub(r"\.\d+\.", ".N.", name.removeprefix(f"{hf.base_model_prefix}."))

    kinds = {unnumbered(name) for name, _ in hf.named_parameters()}
    return tuple(sorted(name for name in unused if unnumbered(name) in kinds))


def _silently_unused(hf: PreTrainedModel, store: Store) -> list[str]:
    """Those that the class expects to be left over, and so doesn't report."""
    patterns = hf._keys_to_ignore_on_load_unexpected or []
    if not patterns or not local_safetensors(store):
        return []
    ours = {name.removeprefix(f"{hf.base_model_prefix}.") for name in hf.state_dict()}
    left_over = (name for name in read_headers(store) if name.removeprefix(f"{hf.base_model_prefix}.") not in ours)
    return [name for name in left_over if any(re.search(pattern, name) for pattern in patterns)]
