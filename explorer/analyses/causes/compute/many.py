"""Causes over many prompts. All are checked before any is run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec.structs import replace

from explorer.analyses.causes.cases import Case
from explorer.analyses.causes.compute.answers import baseline_run
from explorer.analyses.causes.compute.averaging import averaged
from explorer.analyses.causes.compute.targets import id_of
from explorer.analyses.causes.results import Aim, Causes, methods_to_try
from explorer.errors import ExplorerError, ResourceError, Unavailable, check_index
from explorer.inputs.tokenizer import Overflow
from explorer.records.inputs import Choice, Method, MetricName, Parts, Prompt, baseline_of
from explorer.records.tasks import OVER_VOCABULARY, WHOLE_TEXT
from explorer.records.tokens import Encoding
from explorer.runtime.jobs import finished
from explorer.runtime.model_inputs import check_runnable
from explorer.runtime.outputs.choices import Labels
from explorer.runtime.outputs.readout import masks_in

if TYPE_CHECKING:
    from explorer.models.model import Model

_MOST_NAMED = 5
_UNUSED_BASELINES = "The prompts' baselines aren't used. For those, give --method patching."


@dataclass(frozen=True)
class ManyPrompts:
    cases: Sequence[Case]
    method: Method | None
    metric: MetricName | None
    parts: Parts | None
    options: Prompt
    """What each case's text goes into."""
    position: int | None = None
    overflow: Overflow = "refuse"
    notes: tuple[str, ...] = ()

    def check(self, model: "Model") -> None:
        """It needs no weights."""
        problems = []
        for case in self.cases:
            try:
                self._check_case(model, case)
            except Unavailable:
                raise
            except ExplorerError as error:
                problems.append(f"{case.source}: {error}")
        if len(problems) > _MOST_NAMED:
            problems[_MOST_NAMED:] = [f"{len(problems) - _MOST_NAMED:,} more prompts have a mistake."]
        if problems:
            raise ExplorerError(" ".join([*problems, "None was run."]))
        if len({self._baseline(case) is None for case in self.cases}) > 1:
            raise ExplorerError('Only some prompts have a "baseline". Give one for each, or choose another method.')
        by_versus = {case.versus is None: case for case in self.cases}
        if len(by_versus) > 1 and self.metric is None:
            raise ExplorerError(
                f'{by_versus[False].source} has a "versus" and {by_versus[True].source} has none, so the mean '
                "would mix two metrics. Give one for every prompt, or for none."
            )

    def causes(self, model: "Model", before_each: Callable[[int], None] = lambda _: None) -> Causes:
        records: list[Causes] = []
        for case in self.cases:
            before_each(len(records))
            method = records[0].method if records else self.method
            aim = Aim(self.position, case.target, case.versus, self.metric)
            try:
                run = model.run_encoding(self._read(model, case))
                records.append(finished(run.finding_causes(method, aim, self._baseline(case), self.parts)))
            except (Unavailable, ResourceError):
                raise
            except ExplorerError as error:
                raise ExplorerError(f"{case.source}: {error}") from error
        # A position that was given counts from the start, and its column must stay one column.
        from_end = self.position is None or model.task == "sequence-to-sequence"
        mean = averaged(records, from_end, fixed=int(model.task in WHOLE_TEXT and _adds_first_token(model)))
        notes = self.notes
        if self.method is None and any(case.baseline and not self._baseline(case) for case in self.cases):
            notes += (_UNUSED_BASELINES,)
        return replace(mean, notes=notes + mean.notes)

    def _read(self, model: "Model", case: Case) -> Encoding:
        return model.reader.read(replace(self.options, text=case.text), self.overflow)

    def _baseline(self, case: Case) -> Prompt | None:
        is_used = (self.method == "patching" or self.parts) and case.baseline is not None
        return baseline_of(self.options, case.baseline or "") if is_used else None

    def _check_case(self, model: "Model", case: Case) -> None:
        encoding, baseline = self._read(model, case), self._baseline(case)
        methods_to_try(self.method, self.metric, baseline is not None, self.parts)
        check_runnable(model.hf, encoding.run)
        if baseline:
            check_runnable(model.hf, baseline_run(model.reader, encoding.run, baseline))
        if self.position is not None and model.task != "sequence-to-sequence":
            check_index("position", self.position, len(encoding.run.ids), "This text")
        if self.position is None and model.task == "fill-mask":
            masks_in(encoding.run.ids, model.reader, encoding.notes)
        if case.number is not None and model.task in OVER_VOCABULARY:
            raise ExplorerError(
                f'{case.number} could be a text or an id. Write "{case.number}" or " {case.number}" for the text, '
                f'and "id:{case.number}" for the id.'
            )
        for choice in (case.target, case.versus):
            _check_choice(model, choice)


def _adds_first_token(model: "Model") -> bool:
    """Such as [CLS], which is where a classifier reads its answer."""
    return bool(model.tokenizer("a", return_special_tokens_mask=True)["special_tokens_mask"][0])


def _check_choice(model: "Model", choice: Choice | None) -> None:
    """An answer's spans aren't known until its text has run."""
    if choice is None or model.task is None or model.task == "question-answering":
        return
    id = id_of(choice, model.task, model.reader, model.hf.config)
    if model.task not in OVER_VOCABULARY:
        check_index("id", id, len(Labels(model.task, model.hf.config)), "This head")
    elif rows := getattr(model.hf.get_output_embeddings(), "out_features", None):
        check_index("id", id, rows, "This head")
