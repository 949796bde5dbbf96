"""The tensors in a checkpoint's files, from their headers alone."""

import re
from pathlib import Path

from safetensors import SafetensorError, safe_open

from explorer.checkpoint import files, hub
from explorer.checkpoint.locate import Checkpoint
from explorer.errors import ExplorerError
from explorer.records.model import TensorInfo, Tree

_DTYPE_PREFIXES = {"F": "float", "BF": "bfloat", "I": "int", "U": "uint", "C": "complex"}
_NOTE = "These are the tensors stored in the files. They can include buffers and parts that the model doesn't use."


def stored_tree(checkpoint: Checkpoint) -> Tree:
    paths = files.local_weights(checkpoint.folder)
    if paths and all(path.suffix == ".safetensors" for path in paths):
        headers = {name: header for path in paths for name, header in _read_header(path).items()}
    elif checkpoint.on_hub:
        headers = hub.stored_tensors(checkpoint.spec.name, checkpoint.commit)
    else:
        raise ExplorerError(f"{checkpoint.spec.name} has no complete safetensors weights. Leave out --stored.")
    tensors = [TensorInfo(name, tuple(shape), _torch_dtype(dtype)) for name, (shape, dtype) in headers.items()]
    tensors.sort(key=lambda tensor: re.sub(r"\d+", lambda number: number[0].zfill(9), tensor.name))
    architectures = files.read_json(checkpoint.folder / files.CONFIG).get("architectures") or [None]
    return Tree(architectures[0], None, tensors, notes=(_NOTE,))


def _read_header(path: Path) -> dict[str, tuple[list[int], str]]:
    try:
        with safe_open(path, framework="numpy") as file:
            slices = {name: file.get_slice(name) for name in file.offset_keys()}
            return {name: (piece.get_shape(), piece.get_dtype()) for name, piece in slices.items()}
    except (SafetensorError, OSError) as error:
        raise ExplorerError(f"Can't read {path}: {error}. Download or save it again.") from error


def _torch_dtype(code: str) -> str:
    """`BF16` as `bfloat16`."""
    return re.sub(r"^[A-Z]+(?=\d)", lambda prefix: _DTYPE_PREFIXES.get(prefix[0], prefix[0]), code).lower()
