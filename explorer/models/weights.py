"""Fills a model with its checkpoint's weights, or with random ones."""

import re
from copy import deepcopy
from pickle import UnpicklingError
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from safetensors import safe_open
from transformers import PreTrainedConfig, PreTrainedModel

from explorer.compat.transformers_internals import built_from, expected_unused
from explorer.errors import ExplorerError, Unavailable, gigabytes
from explorer.models.checkpoint import files
from explorer.models.checkpoint.store import Store
from explorer.models.checkpoint.stored import local_safetensors, read_headers
from explorer.models.devices import container
from explorer.models.devices.placement import Placement
from explorer.models.devices.spreading import device_map, fetching_whole_blocks, spread
from explorer.models.quantisation import stays_packed
from explorer.models.quiet import quietly_loading
from explorer.models.seeding import seeded
from explorer.models.tree import ties
from explorer.records.max_memory import MaxMemory
from explorer.scratch import Scratch

# Each folder lasts as long as its model.
_scratches: WeakKeyDictionary[PreTrainedModel, Scratch | None] = WeakKeyDictionary()


class Loaded(NamedTuple):
    hf: PreTrainedModel
    unused: tuple[str, ...] = ()
    random: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    unused_in_blocks: tuple[str, ...] = ()
    """Those of the unused that belong to a list of blocks which this model has, but shorter."""


def load_stored(
    skeleton: PreTrainedModel,
    config: PreTrainedConfig,
    store: Store,
    placed: Placement,
    state: dict[str, torch.Tensor] | None = None,
) -> Loaded:
    name, config = store.weights_name or "", deepcopy(config)
    if name not in files.WEIGHTS or (len(store.weights_names) == 1 and ".safetensors" in name):
        config.transformers_weights = name
    scratch = Scratch() if "disk" in placed.shares else None
    model_class: Any = type(skeleton)
    with (
        quietly_loading(f"the weights of {store.name}") as warnings,
        seeded(),
        fetching_whole_blocks(skeleton, placed.shares),
    ):
        try:
            hf, outcome = model_class.from_pretrained(
                None if state else store.folder,
                state_dict=state,
                config=config,
                dtype=placed.dtype,
                **_placing(skeleton, placed.shares, stays_packed(config)),
                use_kernels=False,
                offload_folder=scratch and scratch.folder,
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
    _scratches[hf] = scratch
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


def _placing(skeleton: PreTrainedModel, shares: MaxMemory, is_packed: bool) -> dict[str, Any]:
    if len(shares) == 1:
        return {} if "cpu" in shares else {"device_map": {"": next(iter(shares))}}
    if is_packed:  # only transformers' quantiser knows each module's size
        return {"device_map": "sequential", "max_memory": {key: room for key, room in shares.items() if key != "disk"}}
    return {"device_map": device_map(skeleton, shares)}


def load_random(skeleton: PreTrainedModel, config: PreTrainedConfig) -> Loaded:
    """On the CPU, so that they are the same for every device."""
    with quietly_loading("random weights"), seeded():
        return Loaded(built_from(type(skeleton), config, dtype=skeleton.dtype).eval())


def check_room_on_cpu(skeleton: PreTrainedModel, what: str, advice: str) -> None:
    needed, free = sum(parameter.nbytes for parameter in skeleton.parameters()), container.free_memory()
    if needed > free:
        raise Unavailable(f"{what} {gigabytes(needed)}, and {gigabytes(free)} of memory is free. {advice}")


def move(hf: Any, shares: MaxMemory) -> None:
    """From CPU memory."""
    with quietly_loading("the weights onto their devices"):
        if len(shares) == 1:
            hf.to(next(iter(shares)))
        else:
            _scratches[hf] = scratch = Scratch()
            spread(hf, shares, scratch.folder)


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
    patterns = expected_unused(hf)
    if not patterns or not local_safetensors(store):
        return []
    ours = {name.removeprefix(f"{hf.base_model_prefix}.") for name in hf.state_dict()}
    left_over = (name for name in read_headers(store) if name.removeprefix(f"{hf.base_model_prefix}.") not in ours)
    return [name for name in left_over if any(re.search(pattern, name) for pattern in patterns)]
