"""A model's name, such that it means the same in another process or on another day."""

from contextlib import suppress
from pathlib import Path

from msgspec import structs

from explorer.records.inputs import ModelSpec
from explorer.redaction import redacted


def as_path(name: str, folder: Path = Path()) -> Path | None:
    with suppress(RuntimeError, OSError, ValueError):  # an unknown ~user, or nothing that a path can be
        if name and (path := folder / Path(name).expanduser()).exists():
            return path
    return None


def anchored(spec: ModelSpec, folder: Path = Path()) -> ModelSpec:
    """With whole paths for those that start from `folder`."""
    names = {"name": spec.name, "tokenizer": spec.tokenizer, "base": spec.base}
    return structs.replace(spec, **{field: _anchored(name, folder) for field, name in names.items() if name})


def _anchored(name: str, folder: Path) -> str:
    if path := as_path(name, folder):
        # A file in the hub's cache is a link to a blob that has no config beside it.
        return str(path.resolve() if path.is_dir() else path.parent.resolve() / path.name)
    return f"hf.co/{name}" if as_path(name) else name.strip().rstrip("/")


def portable(spec: ModelSpec) -> ModelSpec:
    """To be written down: with whole paths, and without an access token in its address."""
    spec = anchored(spec)
    return structs.replace(spec, name=redacted(spec.name))
