"""The picture that `explorer compare` prints."""

from explorer.analyses.compare.draw.answers import answers_panel
from explorer.analyses.compare.draw.designs import config_panel, parameters_panel
from explorer.analyses.compare.draw.shifts import moved_heads_panel, moved_tokens_panel, similarity_panel
from explorer.analyses.compare.draw.weights import changes_panel, ranked_rows, tree_rows, unmatched_panel
from explorer.analyses.compare.question import AskComparison
from explorer.analyses.compare.results import Comparison, WeightChanges
from explorer.drawing.canvas import Canvas, picture
from explorer.drawing.lines import Line

_RANKED_TENSORS = 12


@picture.register
def comparison(question: AskComparison, canvas: Canvas) -> list[Line]:
    record, width, colours = canvas.ask(question, Comparison), canvas.width, canvas.colours
    lines = parameters_panel(record.names, record.parameters, width, None) + config_panel(
        record.config, [], width, None
    )
    weights = WeightChanges(record.tensors, record.added, record.missing, record.reshaped, len(record.tensors))
    if record.tensors:
        lines += changes_panel(weights, tree_rows(weights, ()), width, None)
    if any(tensor.distance for tensor in record.tensors):
        lines += changes_panel(weights, ranked_rows(record.tensors)[:_RANKED_TENSORS], width, None)
    if record.added or record.missing or record.reshaped:
        lines += unmatched_panel(weights, width, None)
    if record.answers:
        lines += answers_panel(record.answers, width, None, colours)
    if inside := record.shifts:
        lines += similarity_panel(inside, width, None, colours)
        lines += moved_heads_panel(inside, width, None) if inside.heads else []
        lines += moved_tokens_panel(inside, width, None) if inside.tokens else []
    return lines
