"""Attention weights, computed a few rows at a time from what the run recorded."""

from typing import TypeVar

import torch
from msgspec.structs import replace

from explorer.analyses.attention.compute.answers import AttentionRecords
from explorer.analyses.attention.question import AskAttention, AskAttentionMap, AskHeads, AskThumbnails
from explorer.analyses.attention.results import Arithmetic, Attention, AttentionMap, Heads, Order, Thumbnails, in_order
from explorer.models.devices import cores
from explorer.records.questions import RunQuestion
from explorer.records.sites import Kind
from explorer.runtime.jobs import Job, finished
from explorer.service.ask import answer
from explorer.service.context import Context

R = TypeVar("R")

_SMALL_MATRIX = 2048 * 2048


@answer.register
def attention(question: AskAttention, context: Context) -> Arithmetic | Job[Attention]:
    answers = _answers(question, question.kind, context)
    head = question.head_id(answers.shape.first_layer)
    if question.arithmetic:
        return answers.arithmetic(head.layer, head.head or 0, question.position, question.key)
    return _for_a_key(question, answers, answers.weights(head, question.position, question.key))


@answer.register
def attention_map(question: AskAttentionMap, context: Context) -> Job[AttentionMap]:
    answers = _answers(question, question.head.kind, context)
    return _for_a_key(question, answers, answers.map(question.head, (question.rows, question.columns), question.window))


@answer.register
def heads(question: AskHeads, context: Context) -> Job[Heads]:
    for record in _answers(question, question.kind, context).heads(question.position, question.key):
        yield replace(record, heads=in_order(record, Order(question.sort))) if record and question.sort else record


@answer.register
def thumbnails(question: AskThumbnails, context: Context) -> Job[Thumbnails]:
    return _answers(question, question.kind, context).thumbnails((question.rows, question.columns))


def _for_a_key(question: RunQuestion, answers: AttentionRecords, job: Job[R]) -> Job[R]:
    """A small matrix takes milliseconds on one thread. On several, each operation waits for one that the app displaced."""
    if question.is_result or len(answers.shape.queries.labels) * len(answers.shape.keys.labels) > _SMALL_MATRIX:
        yield from job
        return
    with cores.sparing(torch.get_num_threads() - 1):
        whole = finished(job)
    yield whole


def _answers(question: RunQuestion, kind: Kind | None, context: Context) -> AttentionRecords:
    run = context.run(question)
    attending = run.attending(kind)
    return context.keep(f"attention {attending.shape.kind}", lambda: AttentionRecords(attending, run.tokenizer.special))
