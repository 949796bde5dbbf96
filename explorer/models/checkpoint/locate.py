"""From what a user gives to the folders of a model, its adapter and its tokenizer. A cached model needs no network."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from huggingface_hub import try_to_load_from_cache

from explorer.errors import ExplorerError
from explorer.models.checkpoint import files, health, hub, local, names
from explorer.models.checkpoint.anchoring import as_path, portable
from explorer.models.checkpoint.store import Store
from explorer.records.base import Provenance
from explorer.records.inputs import ModelSpec
from explorer.records.status import Progress, Report

_GENERATIVE = re.compile("CausalLM|LMHead|ConditionalGeneration|MTModel|EncoderDecoder")


@dataclass(frozen=True)
class Checkpoint:
    spec: ModelSpec
    model: Store
    adapter: Store | None
    tokenizer: Store
    notes: tuple[str, ...]
    """What was opened, where that isn't obvious."""

    def provenance(self) -> Provenance:
        store = self.adapter or self.model
        return Provenance(portable(self.spec).name, store.commit if store.on_hub else None)


def locate(spec: ModelSpec, report: Report) -> Checkpoint:
    report(Progress("finding"))
    given, notes = _find(spec.name, spec.revision, spec.trust_remote_code, report)
    model, adapter = given, None
    if (given.folder / files.ADAPTER_CONFIG).is_file():
        adapter = replace(given, weights_names=files.ADAPTER_WEIGHTS)
        model = _base_of(given, spec, report)
        notes += (f"This is an adapter, on the base model {model.name}.",)
    elif spec.base:
        raise ExplorerError(f"{spec.name} isn't an adapter: it has no adapter_config.json. Leave out --base.")

    if len(both := files.matching(files.names_in(model.folder), model.weights_names[:2])) == 2:
        notes += (f"{model.name} holds both {both[0]} and shards, perhaps from two saves. The first was opened.",)

    if model.on_hub and files.GENERATION_CONFIG in _unknown_files(model.folder):
        notes += (
            f"The cache has no {files.GENERATION_CONFIG} for {model.name}, and it couldn't be fetched, "
            "so generation may run past its stop token.",
        )

    if spec.tokenizer:
        path = as_path(spec.tokenizer)
        tokenizer = (
            Store(spec.tokenizer, path if path.is_dir() else path.parent, on_hub=False)
            if path
            else _snapshot(spec.tokenizer, None, spec.trust_remote_code, report)
        )
    else:
        candidates = [given, *_training_folder(given), model]
        tokenizer = next((store for store in candidates if files.has_vocabulary(store.folder)), model)
    if tokenizer.folder != given.folder:
        notes += (f"The tokenizer comes from {tokenizer.name}.",)
    return Checkpoint(spec, model, adapter, tokenizer, notes)


def _find(name: str, revision: str | None, with_code: bool, report: Report) -> tuple[Store, tuple[str, ...]]:
    if path := as_path(name):
        if revision:
            raise ExplorerError(f"{name} is on this machine, and has no revisions. Leave out --revision.")
        try:
            return local.open_path(name, path)
        except OSError as error:
            raise ExplorerError(f"Can't read {name}: {error.strerror}. Check its permissions.") from error
    store = _snapshot(name.strip(), revision, with_code, report)
    if not files.has_config(store.folder):
        raise _not_a_model(store.name)
    return store, ()


def _base_of(adapter: Store, spec: ModelSpec, report: Report) -> Store:
    config = files.read_json(adapter.folder / files.ADAPTER_CONFIG)
    if not spec.base and adapter.weights_name:
        raise ExplorerError(
            f"{adapter.name} holds both a whole model and an adapter. "
            "Give --base to open the adapter, or move adapter_config.json away to open the model."
        )
    name = spec.base or config.get("base_model_name_or_path") or ""
    try:
        base, _ = _find(
            name, None if spec.base or as_path(name) else config.get("revision"), spec.trust_remote_code, report
        )
    except ExplorerError as error:
        if spec.base:
            raise
        raise ExplorerError(
            f"Can't open {name!r}, the base model of {adapter.name}. If it has moved, give --base. {error}"
        ) from error
    if (base.folder / files.ADAPTER_CONFIG).is_file():
        raise ExplorerError(f"The base model {name} is itself an adapter. Give --base a whole model.")
    return base


def _training_folder(store: Store) -> list[Store]:
    """Trainer may save the tokenizer only beside its checkpoints, or only in them."""
    is_inside = local.is_trainer_checkpoint(store.folder)
    folders = [store.folder.absolute().parent] if is_inside else local.trainer_checkpoints(store.folder)
    return [Store(str(folder), folder, on_hub=False) for folder in folders]


def _snapshot(name: str, revision: str | None, with_code: bool, report: Report) -> Store:
    repo, revision = names.repository(name, revision)
    known = (files.CONFIG, files.ADAPTER_CONFIG, "tokenizer.json")
    paths = (try_to_load_from_cache(repo, file, revision=revision) for file in known)
    cached = next((Store(repo, Path(path).parent, on_hub=True) for path in paths if isinstance(path, str)), None)
    is_usable = cached is not None and _is_usable(cached.folder, with_code)
    if cached and is_usable and not _unknown_files(cached.folder):
        return cached
    revision = cached.commit if cached else revision
    listed = None
    try:
        listed = hub.list_files(repo, revision, is_optional=is_usable)
        return _download(repo, revision, listed, with_code, report)
    except ExplorerError:
        if cached and (is_usable or listed is None):
            return cached
        raise


def _download(repo: str, revision: str | None, listed: list[str], with_code: bool, report: Report) -> Store:
    wanted = files.small_files(listed, with_code)
    if files.CONFIG not in wanted and files.ADAPTER_CONFIG not in wanted:
        health.refuse_other_formats(repo, listed)
    if not wanted:
        raise _not_a_model(repo)
    folder = hub.download(repo, revision, wanted, "the config and tokenizer", report)
    for name in _unknown_files(folder):
        hub.note_absence(folder, name)
    return Store(repo, folder, on_hub=True)


def _unknown_files(folder: Path) -> list[str]:
    """Those that change what the model does, and that another program may have had no use for."""
    needed = [files.MORE_TEMPLATES] if (folder / files.CHAT_TEMPLATE).is_file() else []
    if (folder / files.CONFIG).is_file() and _may_generate(folder):
        needed.append(files.GENERATION_CONFIG)
    return [name for name in needed if not hub.is_known(folder, name)]


def _may_generate(folder: Path) -> bool:
    name = files.first_architecture(files.read_json(folder / files.CONFIG))
    return bool(_GENERATIVE.search(name))


def _is_usable(folder: Path, with_code: bool) -> bool:
    """Another program may have cached the config alone, or the tokenizer alone."""
    if not files.has_config(folder) or (with_code and not any(folder.glob("*.py"))):
        return False
    # An adapter, or a model for images or sound, needn't have a vocabulary.
    others = (files.ADAPTER_CONFIG, files.PREPROCESSOR_CONFIG)
    return files.has_vocabulary(folder) or any((folder / name).is_file() for name in others)


def _not_a_model(name: str) -> ExplorerError:
    return ExplorerError(f"{name} has no config.json, so it isn't a transformers model. Check the name.")
