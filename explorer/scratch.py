"""A folder for offloaded weights that can't be read from the checkpoint's own files."""

import fcntl
import os
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

from explorer import own_files

_open: "weakref.WeakSet[Scratch]" = weakref.WeakSet()


class Scratch:
    """Removed with this object. It is locked meanwhile, so that what a killed process left can be told apart."""

    def __init__(self) -> None:
        self.folder: str | None = None
        with suppress(OSError):  # most checkpoints need none
            _home().mkdir(mode=0o700, parents=True, exist_ok=True)
            _remove_abandoned()
            folder = tempfile.mkdtemp(dir=_home())
            self.remove = weakref.finalize(self, _remove, folder, _lock(folder))
            self.folder = folder
            _open.add(self)


def remove_all() -> None:
    """For a process that is about to end without Python's own clean-up."""
    for scratch in list(_open):
        scratch.remove()


def free_space() -> int:
    return own_files.free_space(_home())


def _home() -> Path:
    return own_files.cache_folder() / "offload"


def _remove_abandoned() -> None:
    for folder in _home().iterdir():
        with suppress(OSError):
            _remove(str(folder), _lock(str(folder)))


def _lock(folder: str) -> int:
    lock = os.open(Path(folder, "lock"), os.O_CREAT | os.O_RDWR, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(lock)
        raise
    return lock


def _remove(folder: str, lock: int) -> None:
    os.close(lock)
    shutil.rmtree(folder, ignore_errors=True)
