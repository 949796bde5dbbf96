"""Builds a checkpoint's model in stages, so that its tree, config and tokenizer don't wait for the weights."""

from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from msgspec import structs
from transformers import AutoTokenizer, PreTrainedConfig, PreTrainedModel

from explorer.checkpoint import files, health
from explorer.checkpoint.locate import Checkpoint
from explorer.checkpoint.settings import generation_values, quantisation_of
from explorer.engine import anatomy, architecture, placement, tasks, weights
from explorer.engine.adapter import Adapter, adapter_notes
from explorer.engine.inputs import check_takes_text
from explorer.engine.model import Model
from explorer.engine.quiet import quietly_loading
from explorer.engine.seeding import SEED
from explorer.engine.special_tokens import compare_special_tokens
from explorer.engine.tree import Quantised
from explorer.errors import ExplorerError
from explorer.records.report import LoadReport
from explorer.records.status import Progress, Report
from explorer.tokenizing.reader import Reader

_ALL_RANDOM = f"The weights are random (seed {SEED}), so results show the architecture and nothing learned."


class Loader:
    def __init__(self, checkpoint: Checkpoint, report: Report) -> None:
        self._checkpoint, self._spec, self._report = checkpoint, checkpoint.spec, report
        self._store = checkpoint.model
        self._device = placement.choose_device(self._spec.device)
        self._config = architecture.read_config(self._store, self._spec.trust_remote_code)
        self._dtype = placement.choose_dtype(self._spec.dtype, self._device, self._config)
        self._adapter = Adapter(checkpoint.adapter) if checkpoint.adapter else None
        self._generation, self._generation_notes = generation_values(self._store)
        self._notes = (_ALL_RANDOM,) * self._spec.random_weights

    @cached_property
    def outline(self) -> Model:
        """The model on the meta device: every module and shape, no memory, and no tokenizer."""
        config = deepcopy(self._config)
        with quietly_loading(f"the modules of {self._store.name}"), torch.device("meta"):
            skeleton: PreTrainedModel = self._class._from_config(config, dtype=self._dtype)
        if not self._spec.random_weights:
            weights.untie_as_loading_would(skeleton, self._store)
        if self._adapter:
            self._adapter.outline(skeleton)
        scheme = None if self._spec.random_weights else quantisation_of(self._config.to_dict())
        return Model(
            hf=skeleton,
            reader_or_problem=ExplorerError("The tokenizer hasn't loaded."),
            report=LoadReport([], notes=self._checkpoint.notes + self._generation_notes),
            task=tasks.choose_task(self._spec.task, self._class, self._config),
            own_tasks=tasks.tasks_of(self._own_class, self._config),
            notes=self._notes,
            stored_config=self._config,
            generation=self._generation,
            device=str(self._device),
            quantised=Quantised(scheme, skeleton) if scheme else None,
            checkpoint=self._checkpoint,
        )

    @cached_property
    def unloaded(self) -> Model:
        """The outline with its tokenizer, or with the reason why it can't read a text."""
        reader: Reader | ExplorerError
        try:
            reader = self._read_tokenizer()
        except ExplorerError as problem:
            reader = problem
        special = compare_special_tokens(reader if isinstance(reader, Reader) else None, self._config, self._generation)
        return replace(
            self.outline, reader_or_problem=reader, report=LoadReport(special, notes=self.outline.report.notes)
        )

    def overwrites(self, name: str) -> bool:
        """Whether the adapter may bring its own values for a tensor of the base, named without its prefix."""
        return self._adapter is not None and self._adapter.overwrites(name)

    def load(self, state: dict[str, torch.Tensor] | None = None) -> Model:
        """`state` has the base's stored tensors, where those are in memory already."""
        unloaded, loaded = self.unloaded, self._load_base(state)
        random, notes, adapter = loaded.random, self._notes, None
        if self._adapter and self._checkpoint.adapter:
            self._checkpoint.adapter.fetch_weights(self._report)
            adapter = self._adapter.apply(loaded.hf)
            random = tuple(name for name in random if not self._adapter.supplies(name)) + self._adapter.random
            notes += adapter_notes(adapter)
        if random and self._class is not self._own_class:
            raise ExplorerError(
                f"{self._store.name} has no {self._spec.task} head: {random[0]} isn't in its files. "
                f"{tasks.offer(unloaded.own_tasks)}"
            )
        if random:
            names = ", ".join(random[:2]) + (f" and {len(random) - 2} more" if len(random) > 2 else "")
            notes += (f"Not in the checkpoint, and so random: {names}. Results that depend on them mean nothing.",)
        if loaded.unused_in_blocks:
            notes += (
                f"The files hold blocks that the config leaves out, such as {loaded.unused_in_blocks[0]}. "
                "This isn't the model that was saved.",
            )
        report = structs.replace(
            unloaded.report, loaded=True, unused=loaded.unused, random=random, warnings=loaded.warnings, adapter=adapter
        )
        return replace(unloaded, hf=loaded.hf, report=report, notes=notes)

    @cached_property
    def _class(self) -> Any:
        return tasks.class_for(self._spec.task, self._config, self._own_class)

    @cached_property
    def _own_class(self) -> Any:
        found = architecture.model_class(self._config, self._store, self._spec.trust_remote_code)
        return self._adapter.model_class(self._config, found) if self._adapter else found

    def _load_base(self, state: dict[str, torch.Tensor] | None) -> weights.Loaded:
        if self._spec.random_weights:
            self._report(Progress("loading", "random weights"))
            return weights.load_random(self.outline.hf, self._config, self._device)
        weights.check_quantisation(self._config, self._store.name)
        self._store.fetch_weights(self._report)
        self._report(Progress("loading", "the weights"))
        return weights.load_stored(self._class, self._config, self._store, self._device, self._dtype, state)

    def _read_tokenizer(self) -> Reader:
        check_takes_text(self.outline.hf)
        store = self._checkpoint.tokenizer
        missing = ExplorerError(
            f"{store.name} has no tokenizer files, so it can't read a text. "
            "Name a model or a folder that has them with --tokenizer."
        )
        if not (paths := files.tokenizer_files(store.folder)):
            raise missing
        for path in paths:
            health.refuse_pointer(path, "the tokenizer")
        # A tokenizer from another model goes by that model's config.
        own_config = store.folder != self._store.folder and (store.folder / files.CONFIG).is_file()
        config: PreTrainedConfig | None = None if own_config else self._config
        try:
            with quietly_loading(f"the tokenizer of {store.name}"):
                trust = self._spec.trust_remote_code
                tokenizer = AutoTokenizer.from_pretrained(store.folder, config=config, trust_remote_code=trust)
        except ExplorerError as error:
            for path in paths:
                if path.suffix == ".json":
                    files.read_json(path)  # names the broken file and line, if that is the cause
            raise error if files.has_vocabulary(store.folder) else missing from error.__cause__
        # Without its files, a tokenizer loads all the same, with nothing but special tokens.
        if tokenizer.vocab_files_names and not files.has_vocabulary(store.folder):
            raise missing
        notes = self._notes
        if getattr(tokenizer, "do_lower_case", False) and not (store.folder / "tokenizer_config.json").is_file():
            notes += ("There is no tokenizer_config.json, so the tokenizer lower-cases, which may not be as trained.",)
        limit = anatomy.token_limit(self.outline.hf)
        return Reader(tokenizer, limit, notes=notes, has_decoder=bool(self._config.is_encoder_decoder))
