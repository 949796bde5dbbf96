"""From the name that a user gives to a folder of files. A cached model needs no network."""

from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import try_to_load_from_cache
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils._validators import validate_repo_id

from explorer.checkpoint import files, hub
from explorer.errors import ExplorerError
from explorer.records.questions import ModelSpec
from explorer.records.status import Progress, Report


@dataclass(frozen=True)
class Checkpoint:
    """A folder with a model's config and tokenizer. Its weights may still be on the hub."""

    spec: ModelSpec
    folder: Path
    on_hub: bool

    @property
    def commit(self) -> str:
        return self.folder.name


def locate(spec: ModelSpec, report: Report) -> Checkpoint:
    report(Progress("finding"))
    folder = Path(spec.name).expanduser()
    if (folder / files.CONFIG).is_file():
        return Checkpoint(spec, folder, on_hub=False)
    if folder.is_dir():
        raise ExplorerError(f"The folder {spec.name} has no config.json. Give the folder that the model was saved to.")
    try:
        validate_repo_id(spec.name)
    except HFValidationError as error:
        raise ExplorerError(
            f"{spec.name!r} is neither a folder nor a model's name, such as openai-community/gpt2. Check the spelling."
        ) from error
    return Checkpoint(spec, _snapshot(spec, report), on_hub=True)


def fetch_weights(checkpoint: Checkpoint, report: Report) -> None:
    """Download the weights, in one format and from the same commit as the config, unless they are here."""
    name, commit = checkpoint.spec.name, checkpoint.commit
    if files.local_weights(checkpoint.folder):
        return
    weights = files.preferred_weights(hub.list_files(name, commit)) if checkpoint.on_hub else None
    if weights is None:
        raise ExplorerError(
            f"{name} has no complete weights (model.safetensors or pytorch_model.bin), so it can't be run. "
            "Its tree and tokens still work."
        )
    if weights.endswith(".json"):
        hub.download(name, commit, [weights], "the index", report)
    hub.download(name, commit, files.shards(checkpoint.folder, weights), "the weights", report)


def _snapshot(spec: ModelSpec, report: Report) -> Path:
    config = try_to_load_from_cache(spec.name, files.CONFIG, revision=spec.revision)
    cached = Path(config).parent if isinstance(config, str) else None
    # Another program may have cached the config alone.
    if cached and files.has_vocabulary(cached):
        return cached
    revision = cached.name if cached else spec.revision
    try:
        names = files.small_files(hub.list_files(spec.name, revision))
    except ExplorerError:
        if cached:
            return cached
        raise
    if files.CONFIG not in names:
        raise ExplorerError(f"{spec.name} has no config.json, so it isn't a transformers model. Check the name.")
    return hub.download(spec.name, revision, names, "the config and tokenizer", report)
