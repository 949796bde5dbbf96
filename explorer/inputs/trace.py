"""Follow a stretch of tokens through a Rust tokenizer's steps."""

from collections.abc import Callable, Container
from functools import cache
from itertools import groupby

from msgspec.structs import replace
from tokenizers import Tokenizer

from explorer.inputs.alignment import changes, find_in_order
from explorer.inputs.encoding import RawEncoding
from explorer.inputs.spelling import FALLBACK_BYTE
from explorer.inputs.subwords import Subwords
from explorer.records.inputs import Span
from explorer.records.token_steps import Token, Word
from explorer.records.tokens import PAIR_JOINT


class Trace:
    """The text of some tokens, normalised and in words, and each token's place in every step."""

    def __init__(
        self,
        backend: Tokenizer,
        subwords: Subwords,
        label: Callable[[str], str],
        kept_whole: Container[int],
        encoded: RawEncoding,
        positions: list[int],
        tokens: list[Token],
        decoded: str,
    ) -> None:
        """`kept_whole` has the ids that are found in the text before any other step."""
        self._backend, self._subwords, self._encoded = backend, subwords, encoded
        self._normalise = cache(backend.normalizer.normalize_str) if backend.normalizer is not None else str
        self._whole = [token.id in kept_whole and not token.added and not token.unknown for token in tokens]

        self.text, sources, joints = self._excerpt(positions, tokens)
        self.normalised = self._normalised(sources, joints)
        in_normalised = find_in_order(self._parts(tokens, sources, decoding=False), self.normalised)
        in_decoded = find_in_order(self._parts(tokens, sources, decoding=True), decoded)
        self.normalised_changes = changes(self.text, self.normalised, zip(sources, in_normalised, strict=True))
        self.decoded_changes = changes(self.text, decoded, zip(sources, in_decoded, strict=True))

        self.words: list[Word] = []
        self.spellings: list[str | None] = []
        """Each word in the vocabulary's notation. None for a token that was kept whole."""
        numbers: list[int | None] = []
        for word, group in groupby(range(len(tokens)), key=lambda index: encoded.word(positions[index])):
            indices = list(group)
            numbers += [None if word is None else len(self.words)] * len(indices)
            if word is not None:
                own = [tokens[index] for index in indices]
                self.spellings.append(spelled := None if self._whole[indices[0]] else self._spell(own))
                self.words.append(Word(own[0].piece if spelled is None else label(spelled), [t.piece for t in own]))
        self.tokens = [
            replace(token, word=word, source_span=source, normalised_span=normalised, decoded_span=decoded)
            for token, word, source, normalised, decoded in zip(
                tokens, numbers, sources, in_normalised, in_decoded, strict=True
            )
        ]

    def _excerpt(self, positions: list[int], tokens: list[Token]) -> tuple[str, list[Span], list[Span]]:
        """The part of the text or texts that these tokens come from, their spans in it, and a pair's joint."""
        encoded = self._encoded
        parts: list[str] = []
        shifts: dict[int, int] = {}

        def goes_on(at: int, segment: int) -> bool:
            return 0 <= at < len(encoded.ids) and not encoded.added[at] and encoded.segment(at) == segment

        for segment, text in enumerate(encoded.texts):
            own = [(at, t) for at, t in zip(positions, tokens, strict=True) if not t.added and t.segment == segment]
            if own or len(positions) == len(encoded.ids):
                start = own[0][1].start if own and goes_on(own[0][0] - 1, segment) else 0
                end = own[-1][1].end if own and goes_on(own[-1][0] + 1, segment) else len(text)
                shifts[segment] = sum(len(part) + len(PAIR_JOINT) for part in parts) - start
                parts.append(text[start:end])
        joints = [(len(parts[0]), len(parts[0]) + len(PAIR_JOINT))] if len(parts) == 2 else []
        spans = [(0, 0) if t.added else (t.start + shifts[t.segment], t.end + shifts[t.segment]) for t in tokens]
        return PAIR_JOINT.join(parts), spans, joints

    def _normalised(self, sources: list[Span], joints: list[Span]) -> str:
        """The normaliser sees only what lies between the tokens that are kept whole."""
        kept = sorted([span for span, whole in zip(sources, self._whole, strict=True) if whole] + joints)
        parts, reached = [], 0
        for start, end in [*kept, (len(self.text), len(self.text))]:
            between = self.text[reached:start]
            parts += [between and self._normalise(between), self.text[max(start, reached) : end]]
            reached = max(reached, end)
        return "".join(parts)

    def _parts(self, tokens: list[Token], sources: list[Span], decoding: bool) -> list[str | None]:
        """What to look for, for each token, in the normalised or the decoded text."""
        parts: list[str | None] = []
        reached = 0
        for token, (start, end), whole in zip(tokens, sources, self._whole, strict=True):
            if token.added:
                parts.append(token.piece if decoding else "")
            elif token.piece == "▁" and not self.text[start:end].isspace():
                parts.append("")  # a word's marker on its own, which has the offsets of the character after it
                continue
            elif whole or (decoding and token.unknown):
                parts.append(token.piece)
            elif parts and start < end <= reached:
                parts.append(None)  # more bytes of the same character
            else:
                parts.append(self._normalise(self.text[max(start, reached) : end]))
            reached = max(reached, end)
        return parts

    def _spell(self, tokens: list[Token]) -> str:
        """The word that the subword model was given. Its pieces spell it, unless some of it is unknown."""
        if any(token.unknown for token in tokens):
            return self._spell_from_text(tokens)
        pieces = [tokens[0].piece, *(token.piece.removeprefix(self._subwords.prefix) for token in tokens[1:])]
        raw = (
            bytes.fromhex(byte[1]) if (byte := FALLBACK_BYTE.fullmatch(piece)) else piece.encode() for piece in pieces
        )
        return b"".join(raw).decode(errors="replace").removesuffix(self._subwords.suffix)

    def _spell_from_text(self, tokens: list[Token]) -> str:
        source = self._normalise(self._encoded.texts[tokens[0].segment][tokens[0].start : tokens[-1].end])
        splitter = self._backend.pre_tokenizer
        words = [word for word, _ in splitter.pre_tokenize_str(source)] if splitter else [source]
        # On its own, the word may gain a leading space, or split where one character became several.
        candidates = [form for word in words for form in (word, word.removeprefix("▁"))]
        ids = [token.id for token in tokens]
        return next((c for c in candidates if [piece.id for piece in self._backend.model.tokenize(c)] == ids), source)
