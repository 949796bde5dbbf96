"""The text's tokens in a row, with the cursor on one of them."""

from functools import lru_cache

from rich.segment import Segment
from rich.style import Style

from explorer.drawing import palette, text
from explorer.drawing.flow import Flow
from explorer.drawing.lines import Line
from explorer.records.positions import Side
from explorer.records.tokens import Encoding

NAME_WIDTH = 8


@lru_cache(maxsize=2)
def token_strip(record: Encoding, width: int) -> Flow:
    """What doesn't fit into the model follows the rest, after a mark."""
    ids = record.input.ids
    shown = {label: text.token(label) for label in set(record.labels)}
    labels = [shown[label] for label in record.labels]
    if cut := record.cut:
        labels += [f"✂ {text.counted(cut.tokens, 'token')} not run:", *map(text.token, cut.labels)]
        if cut.tokens > len(cut.labels):
            labels.append("…")

    def style_of(position: int) -> Style:
        if position >= len(ids):
            return palette.WARNING if position == len(ids) else palette.MUTED
        if ids[position] in record.unknown:
            return palette.WARNING
        return palette.MUTED if ids[position] in record.special else palette.PLAIN

    return Flow(labels, style_of, width)


@lru_cache(maxsize=4)
def flow_of(side: Side, width: int, prefixes: tuple[str, ...] = ()) -> Flow:
    shown = {label: text.token(label) for label in set(side.labels)}
    labels = [shown[label] for label in side.labels]
    labels = [prefix + label for prefix, label in zip(prefixes, labels, strict=True)] if prefixes else labels
    return Flow(labels, lambda _: palette.PLAIN, width)


def both_texts(encoder: list[Line], decoder: list[Line]) -> list[Line]:
    return [
        [Segment(f" {'' if y else name:<{NAME_WIDTH - 1}}", palette.MUTED), *line]
        for name, lines in (("encoder", encoder), ("decoder", decoder))
        for y, line in enumerate(lines)
    ]
