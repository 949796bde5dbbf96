"""Writes a file that the user has asked for."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from explorer.errors import ExplorerError, Fatal


def exists(file: Path) -> bool:
    """Also refuses a place that can't be written to, before any work is done for it."""
    if os.path.isdir(file):  # noqa: PTH112 - Path's own raises for a name that is too long
        raise ExplorerError(f"{file} is a folder. Give a file's name.")
    if not os.path.isdir(file.parent):  # noqa: PTH112
        raise ExplorerError(f"There is no folder {file.parent}. Make it first, or choose another.")
    if not os.access(file.parent, os.W_OK):
        raise ExplorerError(f"You can't write to {file.parent.absolute()}. Choose another folder.")
    return os.path.lexists(file)


def save(file: Path, content: bytes, overwrite: bool) -> None:
    """A file that is replaced stays whole until the new one is."""
    with _plain_errors(file):
        target = file.resolve()
        draft = target.with_name(f".{uuid4().hex}") if overwrite else file
        stream = draft.open("xb")
        try:
            with stream:
                if overwrite and target.exists():
                    shutil.copymode(target, draft)
                stream.write(content)
            if overwrite:
                draft.replace(target)
        except OSError:
            draft.unlink()
            raise


class GrowingFile:
    """For a long job. A file that is replaced stays whole until the job has ended, and has something to show."""

    def __init__(self, file: Path, overwrite: bool) -> None:
        self._file, self._target = file, file.resolve()
        self.draft = self._target.with_name(f"{self._target.name}.{uuid4().hex[:6]}.partial") if overwrite else file
        """Where the results so far are."""
        with _plain_errors(file):
            self._stream = self.draft.open("xb", buffering=0)
            if overwrite and self._target.exists():
                shutil.copymode(self._target, self.draft)

    def write(self, line: bytes) -> None:
        """All of it, or none."""
        with _plain_errors(self._file):
            start, left = self._stream.tell(), memoryview(line)
            try:
                while left:
                    left = left[self._stream.write(left) :]
            except OSError:
                self._stream.truncate(start)
                raise

    def finish(self) -> None:
        with _plain_errors(self._file):
            self._stream.close()
            self.draft.replace(self._target)

    def discard(self) -> None:
        self._stream.close()
        self.draft.unlink(missing_ok=True)


@contextmanager
def _plain_errors(file: Path) -> Iterator[None]:
    try:
        yield
    except FileExistsError as error:
        raise ExplorerError(f"{file} has appeared meanwhile, and wasn't overwritten.") from error
    except OSError as error:
        raise Fatal(f"Can't write {file}: {error.strerror}.") from error
