"""A private part of the layout of huggingface_hub's cache. Tested on 2.4 and 2.9."""

from pathlib import Path


def absence_mark(snapshot: Path, name: str) -> Path:
    """The file by which the client remembers that a repository has none of this name."""
    return snapshot.parent.parent / ".no_exist" / snapshot.name / name
