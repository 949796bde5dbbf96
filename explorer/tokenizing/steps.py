"""The steps that a Rust tokenizer doesn't report: the normalised text and its words."""

from collections.abc import Iterable
from dataclasses import dataclass

from tokenizers import AddedToken, PreTokenizedString, Tokenizer

from explorer.records.tokens import Span

_LONGEST_GAP = 8


@dataclass(frozen=True)
class Steps:
    normalised: str
    words: list[str]
    """In the vocabulary's notation, and numbered as the encoding's `word_ids` are."""


def replay_steps(backend: Tokenizer, text: str, whole: list[tuple[Span, AddedToken]]) -> Steps:
    """Run the tokenizer's own normaliser and pre-tokenizer around the added tokens, which it keeps `whole`."""
    kept = [_with_swallowed_spaces(text, span, token) for span, token in whole]
    starts = [0, *(end for _, end in kept)]
    ends = [*(start for start, _ in kept), len(text)]
    gaps = [(start, end) for start, end in zip(starts, ends, strict=True) if start < end]

    string = PreTokenizedString(text)
    string.split(lambda _, everything: [everything.slice(gap) for gap in gaps])

    def parts() -> list[str]:
        splits = [(start, part) for part, (start, _), _ in string.get_splits("original", "char")]
        splits += [(start, text[start:end]) for start, end in kept]
        return [part for _, part in sorted(splits, key=lambda split: split[0])]

    if backend.normalizer is not None:
        string.normalize(backend.normalizer.normalize)
    normalised = "".join(parts())
    if backend.pre_tokenizer is not None:
        backend.pre_tokenizer.pre_tokenize(string)
    return Steps(normalised, parts())


def find_in_order(parts: Iterable[str | None], text: str) -> list[Span]:
    """Where each part stands in a text made of them, give or take spaces. None repeats the part before."""
    spans: list[Span] = []
    cursor = skipped = 0
    for part in parts:
        if part is None:
            spans.append(spans[-1])
            continue
        if not text.startswith(part, cursor):
            part = part.strip(" ▁") or "▁" * len(part)
        start = text.find(part, cursor, cursor + skipped + len(part) + _LONGEST_GAP) if part else -1
        if start < 0:
            skipped += len(part)
            spans.append((cursor, cursor))
        else:
            cursor, skipped = start + len(part), 0
            spans.append((start, cursor))
    return spans


def _with_swallowed_spaces(text: str, span: Span, token: AddedToken) -> Span:
    start, end = span
    while token.lstrip and start > 0 and text[start - 1].isspace():
        start -= 1
    while token.rstrip and end < len(text) and text[end].isspace():
        end += 1
    return start, end
