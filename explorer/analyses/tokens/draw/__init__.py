"""The picture that `explorer tokens` prints."""

from contextlib import suppress

from explorer.analyses.tokens.draw.embedding import embedding_panel
from explorer.analyses.tokens.draw.tokens import steps_panel
from explorer.analyses.tokens.draw.word import word_panel
from explorer.analyses.tokens.question import AskTokens
from explorer.drawing.canvas import Canvas, picture
from explorer.drawing.lines import Line
from explorer.errors import Unavailable
from explorer.records.token_steps import Tokens, inside_word


@picture.register
def every_step(question: AskTokens, canvas: Canvas) -> list[Line]:
    record, width = canvas.ask(question, Tokens), canvas.width
    lines = steps_panel(record, width)
    with suppress(Unavailable):
        position = record.default_position if question.position is None else question.position
        lines += word_panel(inside_word(record, position), width)
    if record.embedding:
        lines += embedding_panel(record.embedding, width)
    return lines
