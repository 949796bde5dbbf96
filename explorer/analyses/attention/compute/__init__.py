"""Attention weights, computed a few rows at a time from what the run recorded."""

from functools import partial

import torch
from msgspec.structs import replace

from explorer.analyses.attention.compute.answers import AttentionRecords
from explorer.analyses.attention.question import AskAttention, AskAttentionMap, AskHeads, AskThumbnails
from explorer.analyses.attention.results import (
    Arithmetic,
    Attention,
    AttentionMap,
    HeadId,
    Heads,
    Order,
    Thumbnails,
    in_order,
)
from explorer.models.devices import cores
from explorer.records.questions import RunQuestion
from explorer.records.sites import Kind
from explorer.runtime import turn
from explorer.runtime.jobs import Job, R, finished
from explorer.service.ask import answer
from explorer.service.context import Context


@answer.register
def attention(question: AskAttention, context: Context) -> Arithmetic | Job[Attention]:
    answers = _answers(question, question.kind, context)
    head = question.head_id(answers.shape.first_layer)
    if question.arithmetic:
        return answers.arithmetic(head.layer, head.head or 0, question.position, question.key)
    job = answers.weights(head, question.position, question.key)
    return job if question.is_result else _for_a_key(job, answers, head)


@answer.register
def attention_map(question: AskAttentionMap, context: Context) -> Job[AttentionMap]:
    answers = _answers(question, question.head.kind, context)
    job = answers.map(question.head, (question.rows, question.columns), question.window)
    return job if question.is_result else _for_a_key(job, answers, question.head)


@answer.register
def heads(question: AskHeads, context: Context) -> Job[Heads]:
    for record in _answers(question, question.kind, context).heads(question.position, question.key):
        yield replace(record, heads=in_order(record, Order(question.sort))) if record and question.sort else record


@answer.register
def thumbnails(question: AskThumbnails, context: Context) -> Job[Thumbnails]:
    return _answers(question, question.kind, context).thumbnails((question.rows, question.columns))


def _for_a_key(job: Job[R], answers: AttentionRecords, head: HeadId) -> Job[R]:
    """A small matrix takes milliseconds on one thread. On several, each operation waits for one the app displaced."""
    with turn.process_wide(partial(cores.sparing, torch.get_num_threads() - 1)):
        whole = finished(job) if answers.is_small(head) else None  # finding that out runs the head on a few rows
    yield from job if whole is None else [whole]


def _answers(question: RunQuestion, kind: Kind | None, context: Context) -> AttentionRecords:
    run = context.run(question)
    attending = run.attending(kind)
    return context.keep(f"attention {attending.shape.kind}", lambda: AttentionRecords(attending, run.tokenizer.special))
