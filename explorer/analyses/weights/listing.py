"""The tree. It is apart from `compute`, because the stored one mustn't import torch."""

from explorer.analyses.weights.question import AskTree
from explorer.models.checkpoint.stored import stored_tree
from explorer.records.model import Tree
from explorer.service.ask import answer
from explorer.service.context import Context


@answer.register
def tree(question: AskTree, context: Context) -> Tree:
    checkpoint = context.source.checkpoint
    return stored_tree(checkpoint) if question.stored and checkpoint else context.model.tree()
