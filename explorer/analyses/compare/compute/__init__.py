"""Two models' designs, weights and answers. Each model's weights are loaded only if it has to run."""

from typing import TypeVar

from msgspec.structs import replace

from explorer.analyses.compare.compute import matching, tensors
from explorer.analyses.compare.compute.changes import weight_changes
from explorer.analyses.compare.compute.compared_model import ComparedModel
from explorer.analyses.compare.compute.designs import designs
from explorer.analyses.compare.compute.runs import Runs
from explorer.analyses.compare.question import AskBothAnswers, AskComparison, AskDesigns, AskShifts, AskWeightChanges
from explorer.analyses.compare.results import BothAnswers, Comparison, Designs, Shifts, WeightChanges
from explorer.errors import Unavailable
from explorer.records.base import Record
from explorer.records.inputs import Other, Prompt, RunId
from explorer.records.questions import Question, RunQuestion
from explorer.runtime.jobs import Job, result_of
from explorer.service.ask import answer
from explorer.service.context import Context

R = TypeVar("R", bound=Record)

_CANDIDATES = 100


@answer.register
def both_designs(question: AskDesigns, context: Context) -> Designs:
    a, b = (one.model for one in _both(question.other, context))
    return designs(a, b, (a.name, b.name))


@answer.register
def changed_weights(question: AskWeightChanges, context: Context) -> Job[WeightChanges]:
    a, b = _both(question.other, context)
    first, second = (one.model.hf.config.model_type for one in (a, b))
    if first != second:
        raise Unavailable(f"One is {first} and the other {second}, so their tensors don't correspond.")
    tied = tensors.tied_names(a.model.hf), tensors.tied_names(b.model.hf)
    return weight_changes(a.weights(b), b.weights(a), tied)


@answer.register
def both_answers(question: AskBothAnswers, context: Context) -> BothAnswers:
    runs = _runs(question, question.other, context)
    return _with_other_notes(runs.answers(question.position, _CANDIDATES, question.is_result), question, runs)


@answer.register
def inner_shifts(question: AskShifts, context: Context) -> Job[Shifts]:
    runs = _runs(question, question.other, context)
    yield _with_other_notes((yield from result_of(runs.shifts())), question, runs)


@answer.register
def comparison(question: AskComparison, context: Context) -> Job[Comparison]:
    """What doesn't apply to these two is left out, with a note."""
    found, notes, kept = both_designs(AskDesigns(question.other), context), list[str](), context.kept.of_other
    weights, answers, inside = WeightChanges([], [], [], [], 0), None, None
    try:
        if "weights" not in kept:  # with --each-line, they are the same for every text
            kept["weights"] = yield from result_of(changed_weights(AskWeightChanges(question.other), context))
        weights = kept["weights"]
    except Unavailable as reason:
        notes.append(str(reason))
    try:
        if given := question.given:
            id = RunId.of(context.encoding(given).input, given.edits)
            runs = _runs(RunQuestion(id, given=given, is_result=True), question.other, context)
            answers = _with_other_notes(runs.answers(question.position, question.top, loss=True), question, runs)
            inside = yield from result_of(runs.shifts())
            notes += filter(None, inside.problems)
    except Unavailable as reason:
        notes.append(str(reason))
    for one in _both(question.other, context):
        if one.is_as_stored:  # weights are compared in the files and answers in memory, so those must be one model
            one.model.check_files()
    records = (weights, answers, *(answers.predictions if answers else ()), inside)
    notes += (note for record in records if record for note in record.notes)
    yield Comparison(
        found.names,
        found.config,
        found.same_config,
        found.parameters,
        weights.tensors,
        weights.added,
        weights.missing,
        weights.reshaped,
        answers,
        inside,
        notes=tuple(dict.fromkeys(notes)),
    )


def _both(other: Other, context: Context) -> tuple[ComparedModel, ComparedModel]:
    return ComparedModel(context.source), ComparedModel(context.other_source(other))


def _runs(question: RunQuestion, other: Other, context: Context) -> Runs:
    assert question.given is not None
    (a, b), given = _both(other, context), question.given

    def other_prompt() -> Prompt:
        """Not at every cursor move: it may compare both whole vocabularies."""
        has_decoder = bool(b.model.hf.config.is_encoder_decoder)
        return matching.for_other(given.prompt, a.model.tokenizer, b.model.tokenizer, has_decoder)

    def make() -> Runs:
        prompt = other_prompt()
        return Runs(run, context.encoding(given), b.loaded(a), b.model.tokenizer.read(prompt, given.overflow))

    if not context.source.is_loaded:
        b.model.tokenizer.read(other_prompt(), given.overflow)  # a text that it refuses costs no download
    a.loaded(b)
    run = context.run(question)
    return context.keep("both runs", make, given.prompt)


def _with_other_notes(record: R, question: Question, runs: Runs) -> R:
    """`ask` adds only the first model's."""
    return replace(record, notes=record.notes + runs.runs[1].model.run_notes) if question.is_result else record
