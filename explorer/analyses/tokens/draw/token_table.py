"""One row for each token: its piece, id and place in the text."""

from rich.segment import Segment

from explorer.analyses.tokens.draw.steps import token_style
from explorer.drawing import palette, text
from explorer.drawing.lines import FRAME_HEIGHT, FRAME_WIDTH, Line, frame, heading, left, page_start
from explorer.records.token_steps import Tokens


def token_table(record: Tokens, width: int, height: int, position: int) -> list[Line]:
    tokens, index = record.tokens, position - record.first
    size = max(height - FRAME_HEIGHT - 1, 1)
    digits = len(str(record.counts.tokens - 1))
    span_width = max(2 * len(str(record.counts.characters)) + 1, 10)
    name_width = max((width - FRAME_WIDTH - digits - span_width - 12) // 2, 1)

    def row(number: object, label: str, piece: str, id: object, span: str) -> str:
        return f"{number:>{digits}}  {left(label, name_width)} {left(piece, name_width)} {id:>6}  {span:>{span_width}}"

    body = [[Segment(row("#", "token", "in vocabulary", "id", "characters"), palette.MUTED)]]
    start = page_start(min(max(index, 0), len(tokens) - 1), size, len(tokens))
    for at, token in enumerate(tokens[start : start + size], start):
        span = "added" if token.added else f"{token.start}–{token.end}" if record.pipeline else ""
        style = palette.CURSOR if at == index else token_style(record, at)
        body.append(
            [Segment(row(record.first + at, text.token(token.label), text.token(token.piece), token.id, span), style)]
        )
    return frame(body, width, height, heading(text.counted(record.counts.tokens, "token")))
