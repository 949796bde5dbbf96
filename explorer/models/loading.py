"""Builds a checkpoint's model in stages, so that its tree, config and tokenizer don't wait for the weights."""

from dataclasses import replace
from typing import Any

import torch
from msgspec import structs
from transformers import AutoTokenizer, PreTrainedConfig, PreTrainedModel

from explorer.compat.caching import cached_property
from explorer.compat.hub_kernels import hub_kernels_refused
from explorer.compat.transformers_internals import built_from
from explorer.errors import ExplorerError
from explorer.inputs.tokenizer import Tokenizer
from explorer.models import anatomy, architecture, mapped, quantisation, tasks, weights
from explorer.models.adapter import Adapter, adapter_notes
from explorer.models.anatomy import check_takes_text
from explorer.models.checkpoint import files, health
from explorer.models.checkpoint.locate import Checkpoint
from explorer.models.checkpoint.settings import generation_values, quantisation_of
from explorer.models.checkpoint.stamps import Stamps
from explorer.models.devices import offload, placement, sizing
from explorer.models.devices.placement import Placement
from explorer.models.model import LoadedModel
from explorer.models.quiet import quietly_loading
from explorer.models.seeding import SEED
from explorer.models.special_tokens import compare_special_tokens
from explorer.models.tree import Quantised
from explorer.records.report import LoadReport
from explorer.records.status import Progress, Report

_ALL_RANDOM = f"The weights are random (seed {SEED}), so results show the architecture and nothing learned."
_FEWER_LAYERS = "Try a config with fewer layers."
_MERGE = "Merge the adapter into its base, and open that."


class Loader:
    def __init__(self, checkpoint: Checkpoint, report: Report, beside_float32: bool = False) -> None:
        """With `beside_float32`, it is to be compared with a model in that dtype."""
        self._beside_float32 = beside_float32
        self._checkpoint, self._spec, self.report = checkpoint, checkpoint.spec, report
        self._store, self._stamps = checkpoint.model, Stamps(checkpoint)
        placement.check_options(self._spec)
        self._config = architecture.read_config(self._store, self._spec.trust_remote_code)
        self._adapter = Adapter(checkpoint.adapter) if checkpoint.adapter else None
        self._generation, self._generation_notes = generation_values(self._store)
        self._notes: tuple[str, ...] = (_ALL_RANDOM,) if self._spec.random_weights else ()

    @cached_property
    def outline(self) -> LoadedModel:
        """The model on the meta device: every module and shape, no memory, and no tokenizer."""
        skeleton = self._skeleton(placement.asked_dtype(self._spec) or torch.float32)
        scheme = None if self._spec.random_weights else quantisation_of(self._config.to_dict())
        if placement.may_use_accelerator(self._spec):
            size = sizing.size_of(skeleton, self._config, self._store)
            dtype = placement.expected_dtype(self._spec, size, self._beside_float32)
            skeleton = skeleton if dtype == skeleton.dtype else self._skeleton(dtype)
        if self._adapter:
            self._adapter.outline(skeleton)
        return LoadedModel(
            hf=skeleton,
            tokenizer_or_problem=ExplorerError("The tokenizer hasn't loaded."),
            report=LoadReport([], notes=self._checkpoint.notes + self._generation_notes),
            task=tasks.choose_task(self._spec.task, self._class, self._config),
            own_tasks=tasks.tasks_of(self._own_class, self._config),
            notes=self._notes,
            stored_config=self._config,
            generation=self._generation,
            quantised=Quantised(scheme, skeleton) if scheme else None,
            checkpoint=self._checkpoint,
            stamps=self._stamps,
        )

    @cached_property
    def unloaded(self) -> LoadedModel:
        """The outline with its tokenizer, or with the reason why it can't read a text."""
        tokenizer: Tokenizer | ExplorerError
        try:
            tokenizer = self._read_tokenizer()
        except ExplorerError as problem:
            tokenizer = problem
        special = compare_special_tokens(
            tokenizer if isinstance(tokenizer, Tokenizer) else None, self._config, self._generation
        )
        return replace(
            self.outline, tokenizer_or_problem=tokenizer, report=LoadReport(special, notes=self.outline.report.notes)
        )

    def overwrites(self, name: str) -> bool:
        """Whether the adapter may bring its own values for a tensor of the base, named without its prefix."""
        return self._adapter is not None and self._adapter.overwrites(name)

    def load(self, state: dict[str, torch.Tensor] | None = None) -> LoadedModel:
        """`state` has the base's stored tensors, where those are in memory already."""
        unloaded = self.unloaded
        with hub_kernels_refused(unless=self._spec.trust_remote_code):
            loaded, placed, via_cpu = self._load_base(state)
        random, notes, adapter = loaded.random, self._notes + placed.notes, None
        if self._adapter and self._checkpoint.adapter:
            self._checkpoint.adapter.fetch_weights(self.report)
            self._stamps.add_new_files()
            adapter = self._adapter.apply(loaded.hf)
            random = tuple(name for name in random if not self._adapter.supplies(name)) + self._adapter.random
            notes += adapter_notes(adapter)
        if via_cpu:
            weights.move(loaded.hf, placed.shares)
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
            unloaded.report,
            notes=unloaded.report.notes + self._quantisation_notes(placed) + offload.notes_on(loaded.hf),
            loaded=True,
            unused=loaded.unused,
            random=random,
            warnings=loaded.warnings,
            adapter=adapter,
        )
        self._stamps.check()
        mapped.watch(loaded.hf, self._stamps)
        return replace(unloaded, hf=loaded.hf, report=report, notes=notes)

    def _quantisation_notes(self, placed: Placement) -> tuple[str, ...]:
        if not self.outline.quantised or quantisation.stays_packed(self._config_to_load):
            return ()
        return (f"The quantised weights run dequantised, in {placement.dtype_name(placed.dtype)}.",)

    @cached_property
    def _class(self) -> Any:
        return tasks.class_for(self._spec.task, self._config, self._own_class)

    @cached_property
    def _own_class(self) -> Any:
        found = architecture.model_class(self._config, self._store, self._spec.trust_remote_code)
        return self._adapter.model_class(self._config, found) if self._adapter else found

    def _skeleton(self, dtype: torch.dtype) -> PreTrainedModel:
        with quietly_loading(f"the modules of {self._store.name}"), torch.device("meta"), hub_kernels_refused():
            skeleton = built_from(self._class, self._config, dtype=dtype)
        if not self._spec.random_weights:
            weights.untie_as_loading_would(skeleton, self._store)
        return skeleton

    def _load_base(self, state: dict[str, torch.Tensor] | None) -> tuple[weights.Loaded, Placement, bool]:
        """Also says whether it is on the CPU for now, and has yet to be moved."""
        if self._spec.random_weights:
            self.report(Progress("loading", "random weights"))
            weights.check_room_on_cpu(self.outline.hf, "Random weights for this model take", _FEWER_LAYERS)
            placed = self._place(None)
            return weights.load_random(self._skeleton(placed.dtype), self._config), placed, True
        config = self._config_to_load
        if self._store.on_hub and not self._store.local_weights():
            self._place(None)  # refuses before the download. What is free can change during it.
        self._store.fetch_weights(self.report)
        self._stamps.add_new_files()
        self.report(Progress("loading", "the weights"))
        placed = first = self._place(state)
        is_usual = placed.dtype == self.outline.hf.dtype and not self._adapter
        skeleton = self.outline.hf if is_usual else self._skeleton(placed.dtype)
        # peft can't add its modules to blocks that are offloaded.
        if via_cpu := bool(self._adapter and len(placed.shares) > 1 and not self.outline.quantised):
            weights.check_room_on_cpu(skeleton, "Before it is spread, this adapter's base takes", _MERGE)
            first = Placement(placed.dtype, {"cpu": 0})
        return weights.load_stored(skeleton, config, self._store, first, state), placed, via_cpu

    def _place(self, state: dict[str, torch.Tensor] | None) -> Placement:
        if state:
            held = max(state.values(), key=lambda tensor: tensor.device.type != "cpu").device
            return Placement(self.outline.hf.dtype, {str(held): 0})
        skeleton, quantised = self.outline.hf, self.outline.quantised
        is_packed = quantised is not None and quantisation.stays_packed(self._config_to_load)
        size = sizing.size_of(skeleton, self._config, self._store, is_packed)
        is_copied = bool(self._spec.random_weights or self._adapter or quantised) or sizing.is_reshaped(
            skeleton, self._store
        )
        return placement.place(
            self._spec, size, sizing.room_on_disk(self._store, size, is_copied), self._beside_float32
        )

    @cached_property
    def _config_to_load(self) -> PreTrainedConfig:
        allows_hub_kernels = self._spec.trust_remote_code and placement.may_use_accelerator(self._spec)
        return quantisation.config_to_load(self._config, self._store.name, allows_hub_kernels)

    def _read_tokenizer(self) -> Tokenizer:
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
                own = AutoTokenizer.from_pretrained(store.folder, config=config, trust_remote_code=trust)
        except ExplorerError as error:
            for path in paths:
                if path.suffix == ".json":
                    files.read_json(path)  # names the broken file and line, if that is the cause
            raise error if files.has_vocabulary(store.folder) else missing from error.__cause__
        # Without its files, a tokenizer loads all the same, with nothing but special tokens.
        if own.vocab_files_names and not files.has_vocabulary(store.folder):
            raise missing
        notes = self._notes
        if getattr(own, "do_lower_case", False) and not (store.folder / "tokenizer_config.json").is_file():
            notes += ("There is no tokenizer_config.json, so the tokenizer lower-cases, which may not be as trained.",)
        limit = anatomy.token_limit(self.outline.hf)
        return Tokenizer(own, limit, notes=notes, has_decoder=bool(self._config.is_encoder_decoder))
