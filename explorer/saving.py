"""Writes a file that the user has asked for."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from explorer.errors import ExplorerError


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


@contextmanager
def growing(file: Path, overwrite: bool) -> Iterator[BinaryIO]:
    """For a long job, whose results so far are worth having if it is interrupted."""
    with _plain_errors(file), file.open("wb" if overwrite else "xb") as stream:
        yield stream


@contextmanager
def _plain_errors(file: Path) -> Iterator[None]:
    try:
        yield
    except FileExistsError as error:
        raise ExplorerError(f"{file} has appeared meanwhile, and wasn't overwritten.") from error
    except OSError as error:
        raise ExplorerError(f"Can't write {file}: {error.strerror}.") from error
