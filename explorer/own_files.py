"""The files that we keep in the user's home."""

import os
import shutil
from pathlib import Path
from tempfile import NamedTemporaryFile

import platformdirs

_NAME = "transformer-explorer"


def state_folder() -> Path:
    return platformdirs.user_state_path(_NAME)


def cache_folder() -> Path:
    return platformdirs.user_cache_path(_NAME)


def config_folder() -> Path:
    return platformdirs.user_config_path(_NAME)


def write_privately(file: Path, content: bytes) -> None:
    """Only the user can read it, and nobody ever sees it half written, even when the disk is full."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = NamedTemporaryFile(dir=file.parent, delete=False)  # noqa: SIM115
    try:
        with draft:
            draft.write(content)
        Path(draft.name).replace(file)
    finally:
        Path(draft.name).unlink(missing_ok=True)


def free_space(folder: Path) -> int:
    """On the disk that it is, or would be, on."""
    folder = folder.absolute()
    return shutil.disk_usage(next(one for one in (folder, *folder.parents) if os.path.exists(one))).free  # noqa: PTH110
