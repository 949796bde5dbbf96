"""Where a model's server listens, and how it shows that it runs the same code as its client."""

import os
import stat
import sys
from hashlib import blake2b
from importlib.util import find_spec
from pathlib import Path

from msgspec import structs

from explorer.models.checkpoint.anchoring import anchored
from explorer.records.inputs import ModelSpec
from explorer.records.max_memory import max_memory_in

_LIBRARIES = ("torch", "transformers", "tokenizers", "accelerate", "peft")
# The same name is another model in another cache.
_CACHE_VARIABLES = ("HF_HOME", "HF_HUB_CACHE", "HF_ENDPOINT")


def folder() -> Path:
    """Not XDG_RUNTIME_DIR or TMPDIR, which differ between a login, tmux and a batch job, and go at logout."""
    return Path(os.environ.get("EXPLORER_SOCKETS") or f"/tmp/transformer-explorer-{os.getuid()}")


def is_private(path: Path) -> bool:
    """In a folder that anyone else can write to, a socket could be theirs."""
    try:
        status = path.lstat()
    except OSError:
        return False
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077


def socket_for(spec: ModelSpec) -> Path:
    where = _digest((spec.device, sorted(map(str, max_memory_in(spec.max_memory).items()))), 4)
    return folder() / f"{_which(spec)}-{where}.sock"


def sockets_serving(spec: ModelSpec) -> list[Path]:
    """Whoever leaves the devices to us takes the model wherever it is."""
    if not is_private(folder()):
        return []
    own, anywhere = socket_for(spec), spec.device == "auto" and not spec.max_memory
    return [own, *(path for path in sorted(folder().glob(f"{_which(spec)}-*.sock")) if anywhere and path != own)]


def build() -> str:
    """It changes with any file of ours, as after `git pull`, and with the libraries that compute the numbers."""
    libraries = (spec.origin for name in _LIBRARIES if (spec := find_spec(name)) and spec.origin)
    paths = (*sorted(Path(__file__).parent.parent.rglob("*.py")), *map(Path, libraries))
    return _digest([sys.version, *(path.stat().st_mtime_ns for path in paths)], 8)


def _which(spec: ModelSpec) -> str:
    model = structs.replace(anchored(spec), device="auto", max_memory=None)
    return _digest((model, [os.environ.get(name) for name in _CACHE_VARIABLES]), 8)


def _digest(value: object, size: int) -> str:
    return blake2b(repr(value).encode(errors="backslashreplace"), digest_size=size).hexdigest()
