"""Answers the questions that belong to no analysis. It runs before torch has been imported."""

from functools import partial

from explorer.inputs.editing import with_token
from explorer.records.model import ModelInfo
from explorer.records.positions import AttentionShape, OutputText
from explorer.records.questions import (
    AskAttentionShape,
    AskEditedPrompt,
    AskEncoding,
    AskInfo,
    AskOutputText,
    AskVocabulary,
)
from explorer.records.tokens import EditedPrompt, Encoding, Vocabulary
from explorer.service.ask import answer
from explorer.service.context import Context


@answer.register
def info(question: AskInfo, context: Context) -> ModelInfo:
    context.source.load(question.needs)
    return context.model.info()


@answer.register
def encoding(question: AskEncoding, context: Context) -> Encoding:
    return context.encoding(question.given)


@answer.register
def edited_prompt(question: AskEditedPrompt, context: Context) -> EditedPrompt:
    assert question.given is not None
    return with_token(context.model.tokenizer, question.given.prompt, question.position, question.id)


@answer.register
def vocabulary(question: AskVocabulary, context: Context) -> Vocabulary:
    return context.source.tokenizer(question.provisional).vocabulary()


@answer.register
def attention_shape(question: AskAttentionShape, context: Context) -> AttentionShape:
    return context.run(question).attending(question.kind).shape


@answer.register
def output_text(question: AskOutputText, context: Context) -> OutputText:
    run = context.run(question)

    def so_far(ids: tuple[int, ...]) -> OutputText:
        return OutputText(ids, run.positions_of(ids).side(), is_being_written=True)

    if run.capture.task == "sequence-to-sequence":
        run.decoded(lambda ids: context.watch(partial(so_far, ids)))
    return run.outputs.readout.output_text()
