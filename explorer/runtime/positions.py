"""The tokens on one side of an attention matrix, alone or joined into words."""

from itertools import pairwise
from typing import NamedTuple

from explorer.compat.caching import cached_property
from explorer.inputs.tokenizer import Tokenizer
from explorer.records.positions import Side


class Units(NamedTuple):
    starts: list[int]
    labels: list[str]
    texts: list[str]


class Positions:
    def __init__(self, tokenizer: Tokenizer, ids: tuple[int, ...], within_words: tuple[int, ...]) -> None:
        self.ids, self._tokenizer, self._within_words = ids, tokenizer, frozenset(within_words)

    def units(self, words: bool) -> Units:
        return self._words if words else self.tokens

    def side(self) -> Side:
        return Side(self.tokens.labels, self._word_starts)

    @cached_property
    def tokens(self) -> Units:
        texts = {id: self._tokenizer.text(id) for id in set(self.ids)}
        return Units(list(range(len(self.ids))), self._tokenizer.labels(self.ids), [texts[id] for id in self.ids])

    @cached_property
    def _word_starts(self) -> list[int]:
        return [at for at in range(len(self.ids)) if at not in self._within_words]

    @cached_property
    def _words(self) -> Units:
        labels, texts = [], []
        for start, end in pairwise([*self._word_starts, len(self.ids)]):
            if end - start == 1:
                labels.append(self.tokens.labels[start])
                texts.append(self.tokens.texts[start])
            else:
                texts.append(self._tokenizer.hf.decode(self.ids[start:end]))
                # Some decoders drop the space that a word begins with.
                spaced = self.tokens.labels[start].startswith(" ") and not texts[-1].startswith(" ")
                labels.append((" " if spaced else "") + texts[-1])
        return Units(self._word_starts, labels, texts)
