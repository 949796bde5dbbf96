"""Tells whether a checkpoint's files are still the ones that were read."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from explorer.errors import ExplorerError, FilesChanged
from explorer.models.checkpoint import files
from explorer.models.checkpoint.locate import Checkpoint


class _Stamp(NamedTuple):
    inode: int
    size: int
    written: int


class Stamps:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._stamps: dict[Path, _Stamp] = {}
        self._weights: set[Path] = set()
        self.add_new_files()

    def add_new_files(self) -> None:
        checkpoint, paths = self._checkpoint, list[Path]()
        for store in filter(None, (checkpoint.model, checkpoint.adapter, checkpoint.tokenizer)):
            with suppress(OSError, ExplorerError):  # loading says what is wrong
                names = files.small_files(files.names_in(store.folder), checkpoint.spec.trust_remote_code)
                paths += [store.folder / name for name in names]
                if store in (checkpoint.model, checkpoint.adapter) and not checkpoint.spec.random_weights:
                    self._weights.update(store.local_weights())
        found = {path: stamp for path in (*paths, *sorted(self._weights)) if (stamp := _stamp(path))}
        self._stamps = found | self._stamps

    def agree_with(self, other: "Stamps") -> bool:
        return self._stamps == other._stamps

    def check(self) -> None:
        """A file that is only deleted, as Trainer's old checkpoints are, leaves the loaded model as it was."""
        for path, stamp in self._stamps.items():
            if _stamp(path) not in (stamp, None):
                raise FilesChanged(f"{path} has changed since the model was opened.")

    def check_weights(self, reopened: bool) -> None:
        """Those on the CPU are mapped from their files, and change with them. Offloaded ones are `reopened` by name."""
        for path in self._weights:
            then, now = self._stamps.get(path), _stamp(path)
            if then and now and now != then and (reopened or now.inode == then.inode):
                raise FilesChanged(f"{path} was overwritten, and the model's weights with it. Load it again.")
            if then and not now and reopened:
                raise FilesChanged(f"{path} is gone, and the weights that stayed on disk with it.")


def _stamp(path: Path) -> _Stamp | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return _Stamp(status.st_ino, status.st_size, status.st_mtime_ns)
