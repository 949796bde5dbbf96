"""Follow each token through a Rust tokenizer's steps."""

from functools import cache

from msgspec.structs import replace
from tokenizers import AddedToken, Tokenizer

from explorer.records.tokens import Token, Word
from explorer.tokenizing.spelling import Spelling
from explorer.tokenizing.steps import find_in_order, replay_steps

_INEXACT_WORDS = "Replaying this tokenizer's steps gave other pieces, so words are shown as they stand in the text."


class Trace:
    """The normalised text, the words, and each token's place in both and in the decoded text."""

    def __init__(
        self,
        backend: Tokenizer,
        spelling: Spelling,
        text: str,
        tokens: list[Token],
        whole: dict[int, AddedToken],
        decoded: str,
    ) -> None:
        """`whole` has the added tokens found in the text, by position."""
        self._backend, self._text, self._whole = backend, text, whole
        self._normalise = cache(backend.normalizer.normalize_str) if backend.normalizer is not None else str
        steps = replay_steps(backend, text, [((tokens[at].start, tokens[at].end), whole[at]) for at in whole])
        self.normalised = steps.normalised
        self.notes: tuple[str, ...] = ()
        self.words, word_of = self._words(tokens, steps.words, spelling)
        in_normalised = find_in_order(self._parts(tokens, decoding=False), steps.normalised)
        in_decoded = find_in_order(self._parts(tokens, decoding=True), decoded)
        self.tokens = [
            replace(token, word=word_of.get(token.word), normalised_span=normalised, decoded_span=decoded)
            for token, normalised, decoded in zip(tokens, in_normalised, in_decoded, strict=True)
        ]

    def _words(
        self, tokens: list[Token], replayed: list[str], spelling: Spelling
    ) -> tuple[list[Word], dict[int | None, int]]:
        groups: dict[int, list[Token]] = {}
        for token in tokens:
            if token.word is not None:
                groups.setdefault(token.word, []).append(token)
        whole_words = {tokens[at].word for at in self._whole}
        split = cache(lambda word: [piece.id for piece in self._backend.model.tokenize(word)])

        def agrees(index: int, group: list[Token]) -> bool:
            ids = [token.id for token in group]
            # A cut can fall inside the last word, so its pieces need only begin the same.
            return index < len(replayed) and (index in whole_words or split(replayed[index])[: len(ids)] == ids)

        if all(agrees(index, group) for index, group in groups.items()):
            label = cache(spelling.label)
            texts = [
                group[0].piece if index in whole_words else label(replayed[index]) for index, group in groups.items()
            ]
        else:
            texts = [self._text[group[0].start : group[-1].end] for group in groups.values()]
            self.notes = (_INEXACT_WORDS,)
        words = [Word(text, [t.piece for t in group]) for text, group in zip(texts, groups.values(), strict=True)]
        return words, {index: number for number, index in enumerate(groups)}

    def _parts(self, tokens: list[Token], decoding: bool) -> list[str | None]:
        """What to look for, for each token, in the normalised or the decoded text."""
        parts: list[str | None] = []
        reached = 0
        for position, token in enumerate(tokens):
            if token.added:
                parts.append(token.piece if decoding else "")
            elif position in self._whole or (decoding and token.unknown):
                parts.append(token.piece)
            elif parts and token.start < token.end <= reached:
                parts.append(None)  # more bytes of the same character
            else:
                parts.append(self._normalise(self._text[max(token.start, reached) : token.end]))
            reached = max(reached, token.end)
        return parts
