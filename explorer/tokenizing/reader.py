"""Turns a text into the tokens that a model gets."""

from typing import Any, Literal

from explorer.errors import ExplorerError, check_text
from explorer.records.tokens import Cut, Span, Token, Tokens
from explorer.tokenizing.pipeline import describe
from explorer.tokenizing.spelling import Spelling
from explorer.tokenizing.trace import Trace

Overflow = Literal["refuse", "cut", "keep"]

_CUT_LABELS = 40
_NO_STEPS = "This tokenizer is written in Python and doesn't expose its steps or offsets."


class Reader:
    """A tokenizer with transformers' interface, and the most tokens that its model takes."""

    def __init__(
        self, tokenizer: Any, limit: int | None, provisional: bool = False, notes: tuple[str, ...] = ()
    ) -> None:
        self._notes = notes
        self.tokenizer, self.limit, self.provisional = tokenizer, limit, provisional
        self._backend = getattr(tokenizer, "backend_tokenizer", None)
        self._pipeline = describe(self._backend) if self._backend is not None else None
        self._added = dict(tokenizer.added_tokens_decoder)
        self._special = {id for id, token in self._added.items() if token.special}
        self._spelling = Spelling(self._pipeline, literal={token.content for token in self._added.values()})
        self._unknown_id, self._mask_id = tokenizer.unk_token_id, tokenizer.mask_token_id

    def tokens(self, text: str, overflow: Overflow = "refuse") -> Tokens:
        check_text(text)
        encoded = self.tokenizer(text, return_special_tokens_mask=True, return_attention_mask=False, verbose=False)
        ids, added = encoded["input_ids"], encoded["special_tokens_mask"]
        if not ids:
            raise ExplorerError("The text gives no tokens: this tokenizer drops all of it. Type some words.")

        kept, dropped, notes = self._fit(added, overflow)
        encoding = encoded.encodings[0] if self._backend is not None else None
        offsets: list[Span] = encoding.offsets if encoding else [(0, 0)] * len(ids)
        words: list[int | None] = encoding.word_ids if encoding else [None] * len(ids)
        tokens = [self._token(text, ids[at], offsets[at], bool(added[at]), words[at]) for at in kept]
        decoded = self.tokenizer.decode([token.id for token in tokens])

        cut = None
        if dropped:
            labels = [self.label(ids[at]) for at in dropped[:_CUT_LABELS]]
            cut = Cut(len(dropped), offsets[dropped[0]][0] if encoding else None, labels)

        trace = None
        if self._backend is not None:
            whole = {at: self._added[t.id] for at, t in enumerate(tokens) if self._is_whole(t)}
            # A cut inside a word leaves that word whole, since its first pieces depend on its end.
            end = _end_of_word(offsets, words, dropped[0]) if dropped else len(text)
            trace = Trace(self._backend, self._spelling, text[:end], tokens, whole, decoded)

        type_ids = encoded.get("token_type_ids")
        return Tokens(
            text=text,
            normalised=trace.normalised if trace else text,
            words=trace.words if trace else [],
            tokens=trace.tokens if trace else tokens,
            token_type_ids=tuple(type_ids[at] for at in kept) if type_ids else None,
            decoded=decoded,
            pipeline=self._pipeline,
            masks=[at for at, token in enumerate(tokens) if token.id == self._mask_id],
            cut=cut,
            provisional=self.provisional,
            notes=(*notes, *(trace.notes if trace else [_NO_STEPS]), *self._notes),
        )

    def label(self, id: int) -> str:
        return self._spelling.label(self._piece(id))

    def text(self, id: int) -> str:
        return str(self.tokenizer.decode([id]))

    def _piece(self, id: int) -> str:
        # A model's vocabulary is often padded beyond its tokenizer's.
        try:
            piece = self.tokenizer.convert_ids_to_tokens(id)
        except (IndexError, KeyError, OverflowError):
            piece = None
        return f"‹id {id}›" if piece is None else str(piece)

    def _token(self, text: str, id: int, span: Span, added: bool, word: int | None) -> Token:
        piece = self._piece(id)
        start, end = (0, 0) if added else span
        unknown = id == self._unknown_id and not added and text[start:end].strip() != piece
        special = added or (id in self._special and not unknown)
        return Token(id, piece, self._spelling.label(piece), start, end, special, added, unknown, word)

    def _is_whole(self, token: Token) -> bool:
        return token.id in self._added and not token.added and not token.unknown

    def _fit(self, added: list[int], overflow: Overflow) -> tuple[list[int], list[int], list[str]]:
        """The positions kept and dropped, with a note. As in transformers, the template's tokens stay."""
        everything = list(range(len(added)))
        if self.limit is None or len(added) <= self.limit:
            return everything, [], []
        problem = f"The text has {len(added):,} tokens, and this model takes at most {self.limit:,}."
        if overflow == "refuse":
            raise ExplorerError(f"{problem} Shorten it, or run what fits with --truncate (in Python, truncate=True).")
        if self.provisional:
            problem = f"The text has {len(added):,} tokens."
        if overflow == "keep":
            return everything, [], [problem]
        dropped = [at for at in everything if not added[at]][self.limit - len(added) :]
        kept = [at for at in everything if at < dropped[0] or added[at]]
        return kept, dropped, [f"{problem} The last {len(dropped):,} are left out."]


def _end_of_word(offsets: list[Span], words: list[int | None], first_dropped: int) -> int:
    last = first_dropped - 1
    while last + 1 < len(words) and words[last + 1] == words[first_dropped - 1]:
        last += 1
    return offsets[last][1]
