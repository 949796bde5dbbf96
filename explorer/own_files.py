"""The files that we keep in the user's home."""

from pathlib import Path
from tempfile import NamedTemporaryFile


def write_privately(file: Path, content: bytes) -> None:
    """Only the user can read it, and another of their processes never sees it half written."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=file.parent, delete=False) as draft:
        draft.write(content)
    Path(draft.name).replace(file)
