"""A model with its tokenizer."""

from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace
from transformers import PreTrainedConfig, PreTrainedModel

from explorer.errors import ExplorerError
from explorer.inputs.samples import repeated_ids, sample_prompt
from explorer.inputs.tokenizer import Tokenizer
from explorer.models import anatomy, inspection
from explorer.models.anatomy import coarsest_dtype
from explorer.models.checkpoint.locate import Checkpoint
from explorer.models.checkpoint.stamps import Stamps
from explorer.models.devices import offload
from explorer.models.devices.placement import dtype_name
from explorer.models.tasks import stored_tasks, tasks_of
from explorer.models.tree import Quantised, module_tree
from explorer.records.base import Provenance
from explorer.records.inputs import Prompt
from explorer.records.model import ModelInfo, Settings, Tree
from explorer.records.report import LoadReport
from explorer.records.tasks import Task
from explorer.redaction import redacted


@dataclass(frozen=True, eq=False, repr=False)
class LoadedModel:
    """As far as it has loaded: its weights can still be on the meta device."""

    hf: PreTrainedModel
    tokenizer_or_problem: Tokenizer | ExplorerError
    """A model that can't read a text can still be looked at."""
    report: LoadReport
    task: Task | None
    own_tasks: tuple[Task, ...]
    """Those of the class that saved the checkpoint."""
    notes: tuple[str, ...] = ()
    """What every result from these weights must say."""
    stored_config: PreTrainedConfig | None = None
    """As the checkpoint has it. Loading writes our own dtype into the model's."""
    generation: dict[str, Any] = field(default_factory=dict)
    quantised: Quantised | None = None
    checkpoint: Checkpoint | None = None
    """None for a model that was given in memory."""
    stamps: Stamps | None = None

    def __post_init__(self) -> None:
        offload.take_note_of(self.hf)

    @property
    def tokenizer(self) -> Tokenizer:
        if isinstance(self.tokenizer_or_problem, ExplorerError):
            raise self.tokenizer_or_problem
        return self.tokenizer_or_problem

    @property
    def tasks(self) -> tuple[Task, ...]:
        """Every task that the checkpoint has a head for."""
        stored = stored_tasks(self.report.unused, self.hf.config)
        in_class = tasks_of(type(self.hf), self.hf.config)
        return tuple(dict.fromkeys((*self.own_tasks, *in_class, *stored, *filter(None, [self.task]))))

    def info(self) -> ModelInfo:
        (layers, heads), provenance = anatomy.layers_and_heads(self.hf), self.provenance()
        problem = self.tokenizer_or_problem if isinstance(self.tokenizer_or_problem, ExplorerError) else None
        return ModelInfo(
            sample=Prompt() if problem else sample_prompt(self.tokenizer, self.task),
            parameters=anatomy.count_parameters(self.quantised.unpacked if self.quantised else self.hf),
            layers=layers,
            heads=heads,
            device=provenance.device,
            dtype=provenance.dtype,
            encoder_decoder=bool(self.hf.config.is_encoder_decoder),
            task=self.task,
            tasks=self.tasks,
            mask_id=None if problem else self.tokenizer.hf.mask_token_id,
            repeated_ids=() if problem else repeated_ids(self.tokenizer),
            text_problem=str(problem) if problem else None,
            notes=self.run_notes,
            provenance=provenance,
        )

    @property
    def name(self) -> str:
        return self.checkpoint.spec.name if self.checkpoint else self.hf.config.name_or_path or type(self.hf).__name__

    @property
    def run_notes(self) -> tuple[str, ...]:
        """The load report's main points, which every result of a run must say too."""
        warnings = (f"transformers warned: {warning}" for warning in self.report.warnings)
        return (*self.notes, *self.report.notes, *warnings)

    def provenance(self) -> Provenance:
        return replace(
            self.checkpoint.provenance() if self.checkpoint else Provenance(redacted(self.name)),
            dtype=self.quantised.scheme if self.quantised else dtype_name(coarsest_dtype(self.hf)),
            device="+".join(sorted(set(offload.places_of(self.hf).values()), key=_slowest_last)) or None,
        )

    def settings(self) -> Settings:
        return inspection.settings_of(self.stored_config or self.hf.config, self.generation)

    def tree(self) -> Tree:
        return module_tree(self.hf, self.quantised, self.report.notes + self.notes)

    def check_files(self) -> None:
        if self.stamps:
            self.stamps.check()


def _slowest_last(place: str) -> tuple[bool, bool, str]:
    return place == "disk", place == "cpu", place
