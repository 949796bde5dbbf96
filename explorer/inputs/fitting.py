"""Which tokens of a long text the model gets. As in transformers, the template's stay and the longer text gives way."""

from bisect import bisect_left
from itertools import pairwise
from typing import TypeVar

from explorer.inputs.encoding import RawEncoding
from explorer.records.inputs import SecondText, Span

T = TypeVar("T")


def spans_to_drop(encoded: RawEncoding, limit: int | None) -> list[Span]:
    if limit is None or len(encoded.ids) <= limit:
        return []
    texts = _text_spans(encoded)
    room = max(limit - sum(encoded.added), 0)
    if 0 < encoded.reply_prompt < room:
        ((start, end),) = texts
        texts, room = [(start, end - encoded.reply_prompt)], room - encoded.reply_prompt
    lengths = [end - start for start, end in texts]
    if len(texts) < 2:
        kept = [room] * len(texts)
    else:
        shorter = min(min(lengths), room // 2)
        kept = [shorter, room - shorter] if lengths[0] <= lengths[1] else [room - shorter, shorter]
    return [(start + keep, end) for (start, end), keep in zip(texts, kept, strict=True) if start + keep < end]


def second_text(encoded: RawEncoding, dropped: list[Span]) -> SecondText | None:
    """Among the tokens that are run."""
    if len(encoded.texts) < 2 or len(texts := _text_spans(encoded)) < 2:
        return None
    start, end = texts[1]
    end = next((first for first, last in dropped if last == end), end)
    edges = [0, *(encoded.span(at)[1] for at in range(start, end))] if encoded.rust else []
    pieces = tuple(encoded.texts[1][first:last] for first, last in pairwise(edges))
    return SecondText(start - sum(last - first for first, last in dropped if last <= start), pieces)


def without(values: list[T], spans: list[Span]) -> list[T]:
    edges = [0, *(edge for span in spans for edge in span), len(values)]
    return [value for start, end in zip(edges[::2], edges[1::2], strict=True) for value in values[start:end]]


def count_words(encoded: RawEncoding) -> int | None:
    if encoded.rust is None:
        return None
    last_words = (encoded.word(end - 1) for start, end in _text_spans(encoded) if start < end)
    return sum(word[1] + 1 for word in last_words if word)


def _text_spans(encoded: RawEncoding) -> list[Span]:
    """The positions of each text's own tokens."""
    added = [*encoded.added, 1]
    if 0 not in added:
        return []
    start = added.index(0)
    end = added.index(1, start)
    if len(encoded.texts) == 1:
        return [(start, end)]
    if 0 in added[end:]:
        second = added.index(0, end)
        return [(start, end), (second, added.index(1, second))]
    # No token stands between the two.
    joint = bisect_left(range(end), 1, start, key=encoded.segment)
    return [(start, joint), (joint, end)]
