"""The tensors in a checkpoint's files, from their headers alone."""

import re
from pathlib import Path

from safetensors import safe_open

from explorer.errors import ExplorerError
from explorer.models.checkpoint import files, health, hub
from explorer.models.checkpoint.locate import Checkpoint
from explorer.models.checkpoint.settings import quantisation_of
from explorer.models.checkpoint.store import Store
from explorer.records.model import TensorInfo, Tree

Headers = dict[str, tuple[list[int], str]]

_DTYPE_PREFIXES = {"F": "float", "BF": "bfloat", "I": "int", "U": "uint", "C": "complex"}
_NOTE = "These are the tensors stored in the files. They can include buffers and parts that the model doesn't use."


def stored_tree(checkpoint: Checkpoint) -> Tree:
    headers = read_headers(checkpoint.adapter or checkpoint.model)
    tensors = [TensorInfo(name, tuple(shape), _torch_dtype(dtype)) for name, (shape, dtype) in headers.items()]
    tensors.sort(key=lambda tensor: re.sub(r"\d+", lambda number: number[0].zfill(9), tensor.name))
    config = files.read_json(checkpoint.model.folder / files.CONFIG)
    notes = (*checkpoint.notes, _NOTE)
    if scheme := quantisation_of(config):
        notes += (f"They are quantised ({scheme}): these are the shapes of packed bytes and scales, not of weights.",)
    return Tree(files.first_architecture(config), None, tensors, quantisation=scheme, notes=notes)


def read_headers(store: Store) -> Headers:
    """Shapes and dtypes by name, from the hub where the weights haven't been downloaded."""
    if paths := local_safetensors(store):
        return {name: header for path in paths for name, header in _read_header(path).items()}
    if store.on_hub:
        return hub.stored_tensors(store.name, store.commit, store.weights_names[0])
    store.fetch_weights(lambda _: None)  # says what is wrong with them, if anything is
    raise ExplorerError(f"The weights of {store.name} aren't safetensors, so they have no header. Leave out --stored.")


def local_safetensors(store: Store) -> list[Path]:
    return [path for path in store.local_weights() if path.suffix == ".safetensors"]


def _read_header(path: Path) -> Headers:
    health.check_weights(path)
    with safe_open(path, framework="numpy") as file:
        slices = {name: file.get_slice(name) for name in file.offset_keys()}
        return {name: (piece.get_shape(), piece.get_dtype()) for name, piece in slices.items()}


def _torch_dtype(code: str) -> str:
    """`BF16` as `bfloat16`."""
    return re.sub(r"^[A-Z]+(?=\d)", lambda prefix: _DTYPE_PREFIXES.get(prefix[0], prefix[0]), code).lower()
