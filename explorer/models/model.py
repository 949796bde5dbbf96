"""A model with its tokenizer."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Unpack

from transformers import PreTrainedConfig, PreTrainedModel

from explorer.analyses.causes.cases import cases_of
from explorer.analyses.causes.compute.many import ManyPrompts
from explorer.analyses.causes.results import Causes
from explorer.analyses.weights.compute import tensor_statistics
from explorer.errors import ExplorerError
from explorer.inputs.samples import repeated_ids, sample_prompt
from explorer.inputs.tokenizer import Reader
from explorer.models import anatomy, inspection, mapped
from explorer.models.checkpoint.locate import Checkpoint
from explorer.models.checkpoint.stamps import Stamps
from explorer.models.devices import offload
from explorer.models.devices.placement import dtype_name
from explorer.models.tasks import stored_tasks, tasks_of
from explorer.models.tree import Quantised, module_tree
from explorer.records.inputs import Method, MetricName, Parts, Prompt, RunId, switched_off_notes
from explorer.records.inspection import Settings, Source, TensorStatistics
from explorer.records.model import ModelInfo, Tree
from explorer.records.prompts import PromptOptions, prompt_of
from explorer.records.report import LoadReport
from explorer.records.tasks import Task
from explorer.records.tokens import Encoding, Tokens
from explorer.runtime.mixed_precision import coarsest_dtype
from explorer.runtime.numerics import with_default_numerics
from explorer.runtime.run import Run


@with_default_numerics
@dataclass(frozen=True, eq=False, repr=False)
class Model:
    hf: PreTrainedModel
    reader_or_problem: Reader | ExplorerError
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
    def reader(self) -> Reader:
        if isinstance(self.reader_or_problem, ExplorerError):
            raise self.reader_or_problem
        return self.reader_or_problem

    @property
    def tokenizer(self) -> Any:
        return self.reader.tokenizer

    @property
    def tasks(self) -> tuple[Task, ...]:
        """Every task that the checkpoint has a head for."""
        stored = stored_tasks(self.report.unused, self.hf.config)
        in_class = tasks_of(type(self.hf), self.hf.config)
        return tuple(dict.fromkeys((*self.own_tasks, *in_class, *stored, *filter(None, [self.task]))))

    def info(self) -> ModelInfo:
        layers, heads = anatomy.layers_and_heads(self.hf)
        problem = self.reader_or_problem if isinstance(self.reader_or_problem, ExplorerError) else None
        return ModelInfo(
            sample=Prompt() if problem else sample_prompt(self.reader, self.task),
            parameters=anatomy.count_parameters(self.quantised.unpacked if self.quantised else self.hf),
            layers=layers,
            heads=heads,
            device="+".join(sorted(set(offload.places_of(self.hf).values()), key=_slowest_last)) or None,
            dtype=self.quantised.scheme if self.quantised else dtype_name(coarsest_dtype(self.hf)),
            encoder_decoder=bool(self.hf.config.is_encoder_decoder),
            task=self.task,
            tasks=self.tasks,
            mask_id=None if problem else self.tokenizer.mask_token_id,
            repeated_ids=() if problem else self.repeated_ids(),
            text_problem=str(problem) if problem else None,
        )

    def repeated_ids(self) -> tuple[int, ...]:
        """Random tokens and then the same again, which is where induction heads show."""
        return repeated_ids(self.reader)

    def tree(self) -> Tree:
        return module_tree(self.hf, self.quantised, self.report.notes + self.notes)

    def settings(self) -> Settings:
        """The config, with the class's defaults where they differ, and the generation config."""
        return inspection.settings_of(self.stored_config or self.hf.config, self.generation)

    def source(self, module: str = "") -> Source:
        return inspection.source_of(self.hf, module)

    def tensor(self, name: str, rows: int = 64, columns: int = 64) -> TensorStatistics:
        """A parameter's statistics, with `columns` bins in its histogram."""
        with mapped.unchanged(self.hf):
            values = inspection.readable_parameter(self.hf, name, self.quantised)
            return tensor_statistics.describe(name, values, rows, columns, self.notes)

    def check_files(self) -> None:
        if self.stamps:
            self.stamps.check()

    def tokens(self, text: str | None = None, *, truncate: bool = False, **options: Unpack[PromptOptions]) -> Tokens:
        """Each step from the text to its ids. A text too long to run is shown whole, unless `truncate` is set."""
        return self.reader.tokens(prompt_of(text, **options), "cut" if truncate else "keep")

    def run(
        self,
        text: str | None = None,
        *,
        truncate: bool = False,
        reuse: Run | None = None,
        **options: Unpack[PromptOptions],
    ) -> Run:
        """Put a text through the model, once. A text too long to run is refused, unless `truncate` is set.

        What it begins with in common with `reuse`, an earlier run of the unchanged model, isn't run again.
        """
        encoding = self.reader.read(prompt_of(text, **options), "cut" if truncate else "refuse")
        return self.run_encoding(encoding, reuse)

    def causes(
        self,
        method: Method | None,
        prompts: Iterable[Mapping[str, Any]],
        *,
        parts: Parts | None = None,
        metric: MetricName | None = None,
    ) -> Causes:
        """Each effect's mean and spread over prompts with a `text`, and perhaps a `target`, `versus` and `baseline`."""
        cases, notes = cases_of((f"Prompt {number}", prompt) for number, prompt in enumerate(prompts))
        many = ManyPrompts(cases, method, metric, parts, Prompt(), notes=notes)
        many.check(self)
        return many.causes(self)

    def run_encoding(
        self, encoding: Encoding, reuse: Run | None = None, still_wanted: Callable[[], bool] = lambda: True
    ) -> Run:
        """Its results also say what the app shows in other places, such as a cut and the load report's main points."""
        warnings = tuple(f"transformers warned: {warning}" for warning in self.report.warnings)
        notes = (*self.notes, *encoding.notes, *self.report.notes, *warnings)
        if encoding.prompt.form == "text" and encoding.labels[-1].isspace() and not encoding.cut:
            notes += ("The text ends in whitespace, and the model reads that as its last token.",)
        notes += switched_off_notes(encoding.prompt.off)
        return Run(self.hf, self.reader, self.task, encoding.run, notes, still_wanted, reuse, encoding.prompt)

    def run_ids(self, id: RunId, still_wanted: Callable[[], bool], reuse: Run | None = None) -> Run:
        return Run(self.hf, self.reader, self.task, id, self.notes, still_wanted, reuse)


def _slowest_last(place: str) -> tuple[bool, bool, str]:
    return place == "disk", place == "cpu", place
