"""The text's tokens in a row, with the cursor on one of them."""

from functools import lru_cache

from rich.style import Style

from explorer.records.tokens import Token, Tokens
from explorer.render import palette, text
from explorer.render.flow import Flow


def token_style(token: Token) -> Style:
    return palette.WARNING if token.unknown else palette.MUTED if token.special else palette.PLAIN


@lru_cache(maxsize=2)
def token_strip(record: Tokens, width: int) -> Flow:
    """What doesn't fit into the model follows the rest, after a mark."""
    labels = [text.token(token.label) for token in record.tokens]
    if cut := record.cut:
        labels += [f"✂ {text.counted(cut.tokens, 'token')} not run:", *map(text.token, cut.labels)]
        labels += ["…"] * (cut.tokens > len(cut.labels))

    def style_of(position: int) -> Style:
        if position >= len(record.tokens):
            return palette.WARNING if position == len(record.tokens) else palette.MUTED
        return token_style(record.tokens[position])

    return Flow(labels, style_of, width)
