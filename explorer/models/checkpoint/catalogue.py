"""Models that a user may want to open: recent ones, cached ones, a few starters, and folders."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from explorer.models.checkpoint import files
from explorer.models.checkpoint.anchoring import as_path
from explorer.own_files import state_folder, write_privately
from explorer.redaction import redacted

STARTERS = {
    "openai-community/gpt2": "next token, 124M",
    "google-bert/bert-base-uncased": "fill-mask, 110M",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "next token, 135M",
    "albert/albert-base-v2": "fill-mask, 11M",
    "google/electra-small-generator": "fill-mask, small",
}
_FILE_ENDINGS = (".json", ".safetensors", ".bin")
_HUB_NAME = re.compile(r"(https://)?(huggingface|hf)\.co/\S+|[A-Za-z][\w.-]+/[A-Za-z][\w.]*[\d-][\w.-]*", re.ASCII)
_RECENT_FORMAT = 1
_RECENT_KEPT = 10


class Folder(NamedTuple):
    name: str
    """As the user would type it."""
    holds_model: bool


def cached_models() -> dict[str, int]:
    """Bytes on disk, by name."""
    from huggingface_hub import CacheNotFound, constants, scan_cache_dir

    try:
        repos = scan_cache_dir(constants.HF_HUB_CACHE).repos
    except (CacheNotFound, OSError):
        return {}
    configs = {files.CONFIG, files.ADAPTER_CONFIG}
    return {
        repo.repo_id: repo.size_on_disk
        for repo in sorted(repos, key=lambda repo: repo.repo_id.lower())
        if repo.repo_type == "model" and any(f.file_name in configs for r in repo.revisions for f in r.files)
    }


def folders_starting(typed: str) -> list[Folder]:
    parent, slash, start = typed.rpartition("/")
    found = []
    with suppress(OSError, RuntimeError, ValueError):
        for entry in os.scandir(Path(parent + slash or ".").expanduser()):
            if entry.name.startswith(start) and (start or not entry.name.startswith(".")) and entry.is_dir():
                found.append(Folder(f"{parent}{slash}{entry.name}/", holds_model(entry.path)))
    return sorted(found)


def holds_model(folder: str) -> bool:
    with suppress(OSError, RuntimeError, ValueError):
        path = Path(folder).expanduser()
        return files.has_config(path) or any(path.glob("checkpoint-*/*config.json"))
    return False


def names_a_model(text: str) -> bool:
    """Whether what was given as a text is surely meant as a model. "and/or" isn't, and nor is a bare word."""
    if path := as_path(text):
        return holds_model(str(path if path.is_dir() else path.parent)) and (
            path.is_dir() or path.suffix in _FILE_ENDINGS
        )
    return bool(_HUB_NAME.fullmatch(text) or ("/" in text and " " not in text and text in cached_models()))


def recent_models() -> list[str]:
    with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        saved = json.loads(_recent_file().read_bytes())
        if saved["format"] == _RECENT_FORMAT:
            return [name for name in saved["models"] if not Path(name).is_absolute() or Path(name).exists()]
    return []


def remember(name: str) -> None:
    """A folder is kept by its full path. A home that can't be written to only costs the list."""
    with suppress(OSError, RuntimeError):
        path = Path(name).expanduser()
        name = str(path.absolute()) if path.exists() else redacted(name)
        models = list(dict.fromkeys([name, *recent_models()]))[:_RECENT_KEPT]
        write_privately(_recent_file(), json.dumps({"format": _RECENT_FORMAT, "models": models}).encode())


def _recent_file() -> Path:
    return state_folder() / "recent.json"
