"""Answers from the tokenizer alone. Unlike `compute`, this runs before torch has been imported."""

from msgspec.structs import replace

from explorer.analyses.tokens.question import AskEmbedding, AskSteps, AskTokens, AskWord
from explorer.errors import checked_position
from explorer.inputs.steps import steps_of
from explorer.records.inputs import RunId
from explorer.records.token_steps import InsideWord, Tokens
from explorer.runtime.jobs import Job, result_of
from explorer.service.ask import answer, ask
from explorer.service.context import Context


@answer.register
def tokens(question: AskTokens, context: Context) -> Job[Tokens]:
    """A text that is too long to run is shown whole, unless it is to be cut or its vectors are asked for."""
    assert question.given is not None
    given, tokenizer = question.given, context.tokenizer(question.given)
    if given.overflow == "refuse" and not question.embedding:
        given = replace(given, overflow="keep")
        steps_of(tokenizer).check_length(given.prompt)
    encoding = context.encoding(given)
    position = encoding.default_position if question.position is None else question.position
    position, record = checked_position(position, len(encoding.labels)), steps_of(tokenizer).every_step(encoding)
    if question.embedding:
        vectors = yield from result_of(ask(AskEmbedding(RunId.of(encoding.input, given.edits), position), context))
        record = replace(record, embedding=vectors, notes=record.notes + vectors.notes)
    yield record


@answer.register
def stretch(question: AskSteps, context: Context) -> Tokens:
    steps = steps_of(context.tokenizer(question.given))
    return steps.stretch(context.encoding(question.given), question.start, question.end)


@answer.register
def word(question: AskWord, context: Context) -> InsideWord:
    return steps_of(context.tokenizer(question.given)).inside_word(context.encoding(question.given), question.position)
