"""Causes over many prompts. All are checked before any is run."""

from collections.abc import Callable

from msgspec.structs import replace

from explorer.analyses.causes.cases import Case
from explorer.analyses.causes.compute.answers import baseline_run, causes
from explorer.analyses.causes.compute.averaging import averaged
from explorer.analyses.causes.compute.targets import id_of
from explorer.analyses.causes.question import AskCauses, methods_to_try
from explorer.analyses.causes.results import Causes
from explorer.errors import ExplorerError, ResourceError, Unavailable, check_index, checked_position
from explorer.models.model import LoadedModel
from explorer.records.inputs import Choice, RunId
from explorer.records.status import Progress, Waiting
from explorer.records.tasks import OVER_VOCABULARY, WHOLE_TEXT
from explorer.records.tokens import Encoding
from explorer.runtime.jobs import Job, result_of
from explorer.runtime.model_inputs import check_runnable
from explorer.runtime.outputs.choices import Labels
from explorer.runtime.outputs.readout import masks_in
from explorer.runtime.run import RecordedRun
from explorer.service.results import notes_about

_MOST_NAMED = 5
_UNUSED_BASELINES = "The prompts' baselines aren't used. For those, give --method patching."


class ManyPrompts:
    def __init__(self, question: AskCauses) -> None:
        assert question.given is not None
        self._question, self._given = replace(question, method=question.chosen_method, prompts=None), question.given
        self.cases, self._notes = question.cases()

    def check(self, model: LoadedModel) -> None:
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
        if len(by_versus) > 1 and self._question.metric is None:
            raise ExplorerError(
                f'{by_versus[False].source} has a "versus" and {by_versus[True].source} has none, so the mean '
                "would mix two metrics. Give one for every prompt, or for none."
            )

    def causes(self, model: LoadedModel, still_wanted: Callable[[], bool]) -> Job[Causes | Waiting]:
        question, records = self._question, list[Causes]()
        for case in self.cases:
            yield Waiting(Progress("running", f"prompt {len(records) + 1:,} of {len(self.cases):,}"))
            method = records[0].method if records else question.method
            own = replace(
                question, method=method, target=case.target, versus=case.versus, baseline=self._baseline(case)
            )
            try:
                encoding, edits = self._read(model, case), self._given.edits
                run = RecordedRun(model, RunId.of(encoding.input, edits), still_wanted)
                record = yield from result_of(causes(run, own))
            except (Unavailable, ResourceError):
                raise
            except ExplorerError as error:
                raise ExplorerError(f"{case.source}: {error}") from error
            records.append(replace(record, notes=(*model.run_notes, *notes_about(encoding, edits), *record.notes)))
        # A position that was given counts from the start, and its column must stay one column.
        from_end = question.position is None or question.position < 0 or model.task == "sequence-to-sequence"
        mean = averaged(records, from_end, fixed=int(model.task in WHOLE_TEXT and _adds_first_token(model)))
        notes = self._notes
        if question.method is None and any(case.baseline for case in self.cases):
            notes += (_UNUSED_BASELINES,)
        yield replace(mean, notes=notes + mean.notes)

    def _read(self, model: LoadedModel, case: Case) -> Encoding:
        return model.tokenizer.read(replace(self._given.prompt, text=case.text), self._given.overflow)

    def _baseline(self, case: Case) -> str | None:
        return case.baseline if self._question.method == "patching" else None

    def _check_case(self, model: LoadedModel, case: Case) -> None:
        encoding, baseline = self._read(model, case), self._baseline(case)
        methods_to_try(self._question.method, self._question.metric, baseline is not None, self._question.parts)
        check_runnable(model.hf, encoding.input)
        if baseline is not None:
            other = replace(self._given.prompt, text=baseline)
            check_runnable(model.hf, baseline_run(model.tokenizer, RunId.of(encoding.input, ()), other))
        if self._question.position is not None and model.task != "sequence-to-sequence":
            checked_position(self._question.position, len(encoding.input.ids))
        if self._question.position is None and model.task == "fill-mask":
            masks_in(encoding.input.ids, model.tokenizer, encoding.notes)
        if case.number is not None and model.task in OVER_VOCABULARY:
            raise ExplorerError(
                f'{case.number} could be a text or an id. Write "{case.number}" or " {case.number}" for the text, '
                f'and "id:{case.number}" for the id.'
            )
        for choice in (case.target, case.versus):
            _check_choice(model, choice)


def _adds_first_token(model: LoadedModel) -> bool:
    """Such as [CLS], which is where a classifier reads its answer."""
    return bool(model.tokenizer.hf("a", return_special_tokens_mask=True)["special_tokens_mask"][0])


def _check_choice(model: LoadedModel, choice: Choice | None) -> None:
    """An answer's spans aren't known until its text has run."""
    if choice is None or model.task is None or model.task == "question-answering":
        return
    id = id_of(choice, model.task, model.tokenizer, model.hf.config)
    if model.task not in OVER_VOCABULARY:
        check_index("id", id, len(Labels(model.task, model.hf.config)), "This head")
    elif rows := getattr(model.hf.get_output_embeddings(), "out_features", None):
        check_index("id", id, rows, "This head")
