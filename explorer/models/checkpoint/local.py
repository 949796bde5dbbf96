"""From a path on this machine to the folder that holds the model."""

import re
from dataclasses import replace
from pathlib import Path

from explorer.errors import ExplorerError
from explorer.models.checkpoint import files, health
from explorer.models.checkpoint.store import Store

_TRAINER_CHECKPOINT = re.compile(r"checkpoint-(\d+)")
_SHARD = re.compile(r"-\d+-of-\d+(\.\w+)$")


def open_path(name: str, path: Path) -> tuple[Store, tuple[str, ...]]:
    """With a note, where there was a choice to make."""
    if path.is_file():
        return _beside_file(name, path), ()
    saved = trainer_checkpoints(path)
    if files.has_config(path) and (not saved or _is_complete(path)):
        note = f"Opened the final model in {name}, not one of its checkpoints."
        return Store(name, path, on_hub=False), (note,) if saved else ()
    if not saved:
        health.refuse_other_formats(name, files.names_in(path))
        raise ExplorerError(f"The folder {name} has no config.json. Give the folder that the model was saved to.")
    latest = next((folder for folder in saved if _is_complete(folder)), saved[0])
    note = f"{name} has no final model, so its latest checkpoint was opened: {latest.name}."
    if latest != saved[0]:
        note = f"{name} has no final model and {saved[0].name} is incomplete, so {latest.name} was opened."
    if files.matching(files.names_in(path), files.WEIGHTS + files.ADAPTER_WEIGHTS):
        note = f"The final model in {name} is incomplete or damaged, so {latest.name} was opened."
    return Store(str(Path(name, latest.name)), latest, on_hub=False), (note,)


def is_trainer_checkpoint(folder: Path) -> bool:
    return bool(_TRAINER_CHECKPOINT.fullmatch(folder.absolute().name))


def trainer_checkpoints(folder: Path) -> list[Path]:
    """Latest first."""
    found = [path for path in folder.glob("checkpoint-*") if path.is_dir() and is_trainer_checkpoint(path)]
    return sorted(found, key=lambda path: -int(path.name.rpartition("-")[2]))


def _is_complete(folder: Path) -> bool:
    try:
        paths = Store("", folder, False, files.WEIGHTS + files.ADAPTER_WEIGHTS).local_weights()
        for path in paths:
            health.check_weights(path)
    except ExplorerError:
        return False
    return bool(paths) and files.has_config(folder)


def _beside_file(name: str, file: Path) -> Store:
    """A weights file is the one that loads, even where transformers would prefer another in its folder."""
    health.refuse_other_formats(name, [file.name])
    if not files.has_config(file.parent):
        raise ExplorerError(f"There is no config.json beside {name}. Put the model's config in the same folder.")
    store = Store(str(Path(name).parent), file.parent, on_hub=False)
    weights = _SHARD.sub(r"\1.index.json", file.name)
    if weights in files.ADAPTER_WEIGHTS:
        if (preferred := replace(store, weights_names=files.ADAPTER_WEIGHTS).weights_name) != weights:
            raise ExplorerError(f"peft would load {preferred} instead of {name}. Move one of them to another folder.")
        return store
    if files.small_files([file.name], with_code=False):
        return store
    if weights in files.WEIGHTS or weights.endswith((".safetensors", ".safetensors.index.json")):
        return replace(store, weights_names=(weights,))
    raise ExplorerError(
        f"{name} isn't config.json, a safetensors file or pytorch_model.bin. Give one, or their folder."
    )
