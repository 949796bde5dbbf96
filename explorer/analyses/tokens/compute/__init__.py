"""A token's vectors on the way to the first block, and how alike tokens' vectors are after a layer."""

import torch

from explorer.analyses.tokens.compute import embedding
from explorer.analyses.tokens.question import AskEmbedding, AskSimilarity, Similarity
from explorer.errors import checked_position
from explorer.records.token_steps import Embedding, Neighbour
from explorer.runtime.finite import notes_on
from explorer.service.ask import answer
from explorer.service.context import Context


@answer.register
def vectors(question: AskEmbedding, context: Context) -> Embedding:
    run = context.run(question)
    position = checked_position(question.position, len(run.id.ids))
    id, stages = run.id.ids[position], context.keep("embedding", lambda: embedding.stages(run.capture))
    nearest = embedding.neighbours(run.capture, id, len(run.tokenizer.hf), question.neighbours)
    neighbours = [Neighbour(other, run.tokenizer.label(other), cosine) for other, cosine in nearest]
    found = embedding.vectors_at(run.capture, stages, position, id)
    return Embedding(position, id, run.text.tokens.labels[position], found, neighbours, notes=run.notes)


@answer.register
def similarity(question: AskSimilarity, context: Context) -> Similarity:
    run = context.run(question)
    labels = run.text.tokens.labels
    start, end = checked_position(question.start, len(labels)), slice(question.end).indices(len(labels))[1]
    cosines = embedding.cosines(run.capture, question.layer, start, end)
    cells = cosines[:, start:end].clone()
    cosines.diagonal(start).fill_(-torch.inf)
    values, others = (part.tolist() for part in cosines.max(dim=1))
    closest = [(at, labels[at], value) for at, value in zip(others, values, strict=True) if value >= -1]
    notes = run.notes + notes_on(cells)
    return Similarity(question.layer, start, labels[start:end], cells.numpy(), closest, notes=notes)
