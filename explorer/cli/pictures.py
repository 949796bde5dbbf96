"""The pictures that the commands `tokens`, `causes` and `compare` print."""

from contextlib import suppress

from explorer.analyses.causes.draw.effects import causes_panel, only, ranking_panel
from explorer.analyses.causes.results import Causes
from explorer.analyses.compare.draw.answers import answers_panel
from explorer.analyses.compare.draw.designs import config_panel, parameters_panel
from explorer.analyses.compare.draw.shifts import moved_heads_panel, moved_tokens_panel, similarity_panel
from explorer.analyses.compare.draw.weights import changes_panel, ranked_rows, tree_rows, unmatched_panel
from explorer.analyses.compare.results import Comparison, WeightChanges
from explorer.analyses.tokens.draw.embedding import embedding_panel
from explorer.analyses.tokens.draw.tokens import steps_panel
from explorer.analyses.tokens.draw.word import word_panel
from explorer.drawing.lines import Line
from explorer.errors import Unavailable
from explorer.inputs.tokenizer import inside_word
from explorer.records.tokens import Tokens

_RANKED_TENSORS = 12


def tokens_picture(record: Tokens, position: int, width: int) -> list[Line]:
    lines = steps_panel(record, width)
    with suppress(Unavailable):
        lines += word_panel(inside_word(record, position), width)
    if record.embedding:
        lines += embedding_panel(record.embedding, width)
    return lines


def causes_picture(record: Causes, width: int, colours: str | None) -> list[Line]:
    lines = []
    for residual in (False, True):
        if only(record, residual):
            lines += causes_panel(record, residual, width, None, colours) + ranking_panel(record, residual, width, None)
    return lines


def comparison_picture(record: Comparison, width: int, colours: str | None) -> list[Line]:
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
    if shifts := record.shifts:
        lines += similarity_panel(shifts, width, None, colours)
        lines += moved_heads_panel(shifts, width, None) if shifts.heads else []
        lines += moved_tokens_panel(shifts, width, None) if shifts.tokens else []
    return lines
