"""The one way to an answer, for the app, the commands and the Python API."""

from functools import singledispatch
from importlib import import_module

from msgspec.structs import replace

from explorer.records.base import Record
from explorer.records.inputs import Other
from explorer.records.questions import Question
from explorer.runtime.jobs import Job
from explorer.service.context import Context
from explorer.service.results import command_for, notes_about


@singledispatch
def answer(question: Question, context: Context) -> Record | Job[Record]:
    """An analysis registers a function for each of its questions, with `@answer.register`."""
    raise NotImplementedError(type(question).__name__)


def ask(question: Question, context: Context) -> Job[Record]:
    """Yields any partial answers and then the whole one."""
    question.check()
    # The weights wait until something runs, so that a mistake in the text is found before they are downloaded.
    context.source.load("tokenizer" if question.needs == "weights" else question.needs)
    import_module(question.computed_in, type(question).__module__.rpartition(".")[0])
    found = answer(question, context)
    for record in [found] if isinstance(found, Record) else found:
        is_final = record is not None and not record.is_partial
        yield _as_result(record, question, context) if record and is_final and question.is_result else record


def _as_result(record: Record, question: Question, context: Context) -> Record:
    checkpoint, given, notes = context.source.checkpoint, question.given, record.notes
    provenance = checkpoint.provenance() if checkpoint and question.needs != "weights" else context.model.provenance()
    if question.needs == "weights" and given and not question.in_place_of_text:
        notes = (*context.model.run_notes, *notes_about(context.encoding(given), given.edits), *notes)
    if hasattr(question, "other") and context.kept.other and (other := context.kept.other[1].checkpoint):
        question = replace(question, other=Other(other.spec))  # as it was found from the client's folder
    command = command_for(question, checkpoint.spec) if checkpoint else None
    return replace(record, notes=tuple(dict.fromkeys(notes)), provenance=replace(provenance, command=command))
