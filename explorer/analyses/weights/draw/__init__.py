"""The picture that `explorer tree` prints."""

from explorer.analyses.weights.draw.tree import tree_panel
from explorer.analyses.weights.question import AskTree
from explorer.drawing.canvas import Canvas, picture
from explorer.drawing.lines import Line
from explorer.drawing.outline import Outline
from explorer.records.model import Tree


@picture.register
def whole_tree(question: AskTree, canvas: Canvas) -> list[Line]:
    record = canvas.ask(question, Tree)
    return tree_panel(record, Outline(record).unfold(), canvas.width)
