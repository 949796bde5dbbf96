"""Lines up two tokenizers' tokens of one text, by the characters that they cover."""

from bisect import bisect_right
from itertools import accumulate

from msgspec.structs import replace

from explorer.analyses.compare.results import Column
from explorer.errors import ExplorerError
from explorer.inputs.steps import steps_of
from explorer.inputs.tokenizer import Tokenizer
from explorer.records.inputs import Prompt, Span
from explorer.records.token_steps import Token
from explorer.records.tokens import Encoding

Spans = list[Span | None]

_UNALIGNED = "These tokens have no characters in common to line them up by, so they are paired in order."


def for_other(prompt: Prompt, first: Tokenizer, other: Tokenizer, other_has_decoder: bool) -> Prompt:
    """With the other's own mask token."""
    if (prompt.form == "ids" or prompt.continuation) and first.hf.get_vocab() != other.hf.get_vocab():
        raise ExplorerError("Ids mean other tokens to the second model. Compare a typed text (in the app, press n).")
    old, new = first.hf.mask_token, other.hf.mask_token
    text, pair = (part.replace(old, new) if part and old and new else part for part in (prompt.text, prompt.pair))
    return replace(prompt, text=text or "", pair=pair, decoder_text=prompt.decoder_text if other_has_decoder else None)


def columns(
    tokenizers: tuple[Tokenizer, Tokenizer], encodings: tuple[Encoding, Encoding]
) -> tuple[list[Column], tuple[str, ...]]:
    """Each is the fewest tokens that cover the same characters. A template's own tokens stand by themselves."""
    counts = [len(encoding.labels) for encoding in encodings]
    both_mask = all(tokenizer.hf.mask_token for tokenizer in tokenizers)
    places = [
        _places(tokenizer, encoding, tokenizer.hf.mask_token if both_mask else "")
        for tokenizer, encoding in zip(tokenizers, encodings, strict=True)
    ]
    same = encodings[0].input.ids == encodings[1].input.ids and encodings[0].labels == encodings[1].labels
    if same or not (places[0] and places[1]) or places[0][0] != places[1][0]:
        in_order = [Column(*((min(at, n), min(at + 1, n)) for n in counts)) for at in range(max(counts))]
        return in_order, () if same else (_UNALIGNED,)
    a, b = places[0][1], places[1][1]
    found, i, j = [], 0, 0
    while i < len(a) or j < len(b):
        start = i, j
        frame = [at < len(spans) and spans[at] is None for at, spans in ((i, a), (j, b))]
        if any(frame) or i == len(a) or j == len(b):
            i, j = (i + frame[0], j + frame[1]) if any(frame) else (min(i + 1, len(a)), min(j + 1, len(b)))
        else:
            i, j = _to_common_end(a, b, i, j)
        found.append(Column((start[0], i), (start[1], j)))
    return found, ()


def _to_common_end(a: Spans, b: Spans, i: int, j: int) -> tuple[int, int]:
    """Takes the earlier token, and then every token that begins before all those taken have ended."""
    first = min(span for span in (a[i], b[j]) if span)
    reached, places = max(first[1], first[0] + 1), [i, j]
    while True:
        before = list(places)
        for side, spans in enumerate((a, b)):
            while places[side] < len(spans) and (span := spans[places[side]]) and span[0] < reached:
                places[side], reached = places[side] + 1, max(reached, span[1])
        if places == before:
            return places[0], places[1]


def _places(tokenizer: Tokenizer, encoding: Encoding, mask: str) -> tuple[list[str], Spans] | None:
    """The text between its masks, and each token's span in it, where a mask counts as one character."""
    record = steps_of(tokenizer).stretch(encoding, 0, encoding.counts.tokens)
    if record.pipeline is None:
        return None
    pieces = record.text.split(mask) if mask else [record.text]
    mask_ends = list(accumulate(len(piece) + len(mask) for piece in pieces[:-1]))

    def plain(at: int) -> int:
        return at - bisect_right(mask_ends, at) * (len(mask or " ") - 1)

    def span_of(token: Token) -> Span | None:
        start, end = token.source_span
        # Whose the space before a word is differs between vocabularies.
        start += len(source := record.text[start:end]) - len(source.lstrip() or source)
        return None if token.added else (plain(start), plain(end))

    return pieces, [span_of(token) for token in record.tokens if not token.left_out]
