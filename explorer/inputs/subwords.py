"""How a subword model splits one word. The Rust tokenizer doesn't tell, so its rules are followed here, and checked."""

import heapq
from collections.abc import Callable

import msgspec
from msgspec.structs import replace
from tokenizers import Tokenizer

from explorer.compat.caching import cached_property
from explorer.inputs.spelling import FALLBACK_BYTE
from explorer.records.token_steps import Merge, Try, Word

UNTRACED = "Following this tokenizer's rules gave other pieces than it did, so its steps for this word aren't shown."


class _Scored(msgspec.Struct, array_like=True, gc=False):
    """Untracked, or making 250,000 of these sets the garbage collector off for longer than reading them takes."""

    piece: str
    score: float


class _Unigram(msgspec.Struct):
    vocab: list[_Scored]
    unk_id: int | None


class _Bpe(msgspec.Struct):
    merges: list[tuple[str, str]]


class Subwords:
    def __init__(self, backend: Tokenizer, labels: Callable[[list[str]], list[str]]) -> None:
        self._model, self._labels = backend.model, labels
        self.kind = type(backend.model).__name__
        self.prefix: str = getattr(self._model, "continuing_subword_prefix", None) or ""
        self.suffix: str = getattr(self._model, "end_of_word_suffix", None) or ""

    def explain(self, word: Word, spelled: str) -> Word:
        """`spelled` is the word in the vocabulary's notation. The steps must end in the word's real pieces."""
        follow = {"BPE": self._merge, "WordPiece": self._match_longest, "Unigram": self._score}.get(self.kind)
        if follow is None:
            return replace(word, remark="This tokenizer looks each word up whole.")
        explained, pieces = follow(word, spelled)
        if pieces == word.pieces:
            return explained
        return replace(word, merges=[] if self.kind == "BPE" else None, remark=UNTRACED)

    def kept_whole(self, word: Word) -> Word:
        remark = "This is a special or added token, found in the text before any splitting."
        return replace(word, merges=[] if self.kind == "BPE" else None, remark=remark)

    @cached_property
    def _unigram(self) -> _Unigram:
        return msgspec.json.decode(self._model.__getstate__(), type=_Unigram)

    @cached_property
    def _ranks(self) -> dict[tuple[str, str], int]:
        merges = msgspec.json.decode(self._model.__getstate__(), type=_Bpe).merges
        return {pair: rank for rank, pair in enumerate(merges)}

    def _has(self, piece: str) -> bool:
        return self._model.token_to_id(piece) is not None

    def _merge(self, word: Word, spelled: str) -> tuple[Word, list[str]]:
        """BPE: join the pair with the lowest rank, leftmost first, until no pair has one."""
        if self._model.ignore_merges and self._has(spelled):
            remark = "The whole word is in the vocabulary, and this tokenizer then skips the merges."
            return replace(word, symbols=self._labels([spelled]), merges=[], remark=remark), [spelled]
        symbols = self._symbols(spelled)
        pieces = dict(enumerate(symbols))
        after, before = {at: at + 1 for at in pieces}, {at: at - 1 for at in pieces}
        queue: list[tuple[int, int]] = []

        def rank_at(at: int) -> int | None:
            return self._ranks.get((pieces[at], pieces[after[at]])) if at in pieces and after[at] in pieces else None

        def offer(at: int) -> None:
            if (rank := rank_at(at)) is not None:
                heapq.heappush(queue, (rank, at))

        for at in pieces:
            offer(at)
        merges = []
        while queue:
            rank, at = heapq.heappop(queue)
            if rank_at(at) != rank:
                continue  # one of the two has been merged since
            left, right, joint = pieces[at], pieces.pop(after[at]), after[at]
            pieces[at] = left + right[len(self.prefix) :]
            after[at] = after[joint]
            # With three bytes on each side, a partial character can be named.
            preceding, following = symbols[max(at - 3, 0) : at], symbols[after[at] : after[at] + 3]
            label = self._labels([*preceding, pieces[at], *following])[len(preceding)]
            merges.append(Merge(left, right, rank, at, joint, label))
            before[after[at]] = at
            offer(before[at])
            offer(at)
        return replace(word, symbols=self._labels(symbols), merges=merges), list(pieces.values())

    def _symbols(self, spelled: str) -> list[str]:
        symbols: list[str] = []
        unknown = self._model.unk_token
        for at, character in enumerate(spelled):
            symbol = (self.prefix if at > 0 else "") + character + (self.suffix if at == len(spelled) - 1 else "")
            if self._has(symbol):
                symbols.append(symbol)
            elif self._model.byte_fallback and all(
                map(self._has, as_bytes := [f"<0x{b:02X}>" for b in symbol.encode()])
            ):
                symbols += as_bytes
            elif unknown and not (self._model.fuse_unk and symbols[-1:] == [unknown]):
                symbols.append(unknown)
        return symbols

    def _match_longest(self, word: Word, spelled: str) -> tuple[Word, list[str]]:
        """WordPiece: take the longest start that is in the vocabulary, then the same with the rest."""
        unknown, longest = self._model.unk_token, self._model.max_input_chars_per_word
        if len(spelled) > longest:
            return replace(word, tries=[], remark=f"A word of more than {longest} characters is {unknown}."), [unknown]
        tries, start = [], 0
        while start < len(spelled):
            for end in range(len(spelled), start, -1):
                piece = (self.prefix if start > 0 else "") + spelled[start:end]
                tries.append(Try(piece, self._has(piece)))
                if tries[-1].found:
                    break
            else:
                remark = (
                    f"Not even {piece} (U+{ord(piece[-1]):04X}) is in the vocabulary, so the whole word is {unknown}."
                )
                return replace(word, tries=tries, remark=remark), [unknown]
            start = end
        return replace(word, tries=tries), [attempt.piece for attempt in tries if attempt.found]

    def _score(self, word: Word, spelled: str) -> tuple[Word, list[str]]:
        """Unigram: of all splits, the one whose pieces' log probabilities have the largest sum."""
        vocabulary, ids = self._unigram.vocab, [self._model.token_to_id(piece) for piece in word.pieces]
        scores = [
            None if id in (None, self._unigram.unk_id) or FALLBACK_BYTE.fullmatch(piece) else vocabulary[id].score
            for id, piece in zip(ids, word.pieces, strict=True)
        ]
        return replace(word, scores=scores), word.pieces  # the real split itself, so there is nothing to follow
