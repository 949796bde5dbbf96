"""The usual ways in which a model's files are broken, each with its remedy."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

from safetensors import SafetensorError, safe_open

from explorer.errors import ExplorerError

_POINTER = b"version https://git-lfs"
_PICKLE = b"\x80"  # what torch wrote before it used zip files
_OTHER_FORMATS = {
    ".gguf": "GGUF, which is llama.cpp's format",
    ".onnx": "ONNX, an exported graph with no transformers modules",
}


def refuse_other_formats(name: str, files: Iterable[str]) -> None:
    for suffix in sorted({Path(file).suffix.lower() for file in files} & _OTHER_FORMATS.keys()):
        raise ExplorerError(
            f"The weights of {name} are {_OTHER_FORMATS[suffix]}. Open the safetensors model that they were made from."
        )


def refuse_pointer(path: Path, content: str) -> None:
    if _start_of(path).startswith(_POINTER):
        raise ExplorerError(
            f"{path} is a Git LFS pointer ({path.stat().st_size} bytes), not {content}. "
            f"Run `git lfs pull` in {path.parent}."
        )


def check_weights(path: Path) -> None:
    refuse_pointer(path, "the weights")
    damaged = ExplorerError(
        f"{path} is cut short or damaged ({path.stat().st_size:,} bytes). "
        "Copy or download it again, or wait for the job that is writing it."
    )
    if path.suffix == ".safetensors":
        try:
            with safe_open(path, framework="numpy"):
                return
        except SafetensorError as error:
            raise damaged from error
    if not (zipfile.is_zipfile(path) or _start_of(path).startswith(_PICKLE)):
        raise damaged


def _start_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(len(_POINTER))
    except OSError as error:
        raise ExplorerError(f"Can't read {path}: {error.strerror}. Check the file and its permissions.") from error
