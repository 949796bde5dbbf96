"""Turns a prompt into the tokens that a model gets."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from msgspec.structs import replace

from explorer.errors import ExplorerError, check_text
from explorer.inputs.encoding import RawEncoding, encode
from explorer.inputs.fitting import count_words, second_text, spans_to_drop, without
from explorer.inputs.pipeline import describe
from explorer.inputs.remarks import remarks_on
from explorer.inputs.spelling import Spelling
from explorer.inputs.words import within_words
from explorer.records.inputs import Input, Overflow, Prompt
from explorer.records.tokens import Counts, Cut, Encoding, Vocabulary

_CUT_LABELS = 40


class Tokenizer:
    """A tokenizer with transformers' interface, and the most tokens that its model takes."""

    def __init__(
        self,
        tokenizer: Any,
        limit: int | None,
        provisional: bool = False,
        notes: tuple[str, ...] = (),
        has_decoder: bool = False,
    ) -> None:
        self.has_decoder = has_decoder
        self.hf, self.limit, self.provisional, self.notes = tokenizer, limit, provisional, notes
        self.backend = getattr(tokenizer, "backend_tokenizer", None)
        self.pipeline = describe(self.backend) if self.backend is not None else None
        self.added = dict(tokenizer.added_tokens_decoder)
        self.special = frozenset(id for id, token in self.added.items() if token.special)
        literal = {token.content for token in self.added.values()}
        self.spelling = Spelling(self.pipeline, literal, bytes_as_latin_1=getattr(tokenizer, "vocab_size", 0) == 256)
        self._unknown_id, self._mask_id = tokenizer.unk_token_id, tokenizer.mask_token_id
        self.piece, self.text = cache(self._look_up), cache(self._decode)
        self._latest: tuple[Prompt, RawEncoding] | None = None

    def read(self, prompt: Prompt, overflow: Overflow = "refuse") -> Encoding:
        encoded = self.encode_raw(prompt)
        total, notes = len(encoded.ids), []
        dropped = spans_to_drop(encoded, self.limit)
        if dropped:
            problem = f"The text has {total:,} tokens, and this model takes at most {self.limit:,}."
            if overflow == "refuse":
                raise ExplorerError(
                    f"{problem} Shorten it, or run what fits with --truncate (in Python, truncate=True)."
                )
            dropped = dropped if overflow == "cut" else []
            if count := sum(end - start for start, end in dropped):
                problem += f" {_left_out(count, prompt, encoded)}"
            notes = [] if self.provisional else [problem]
        ids = without(encoded.ids, dropped)
        numbers = encoded.word_numbers()
        labels, unknown = self.labels(ids), self._unknown_positions(encoded)
        return Encoding(
            prompt=prompt,
            input=Input(
                tuple(ids),
                tuple(without(encoded.type_ids, dropped)) if encoded.type_ids else None,
                None if prompt.decoder_text is None or self.provisional else self.target_ids(prompt.decoder_text),
                within_words(ids, labels, self.special, numbers and without(numbers, dropped)),
                self._decoder_ids(prompt),
                None if dropped else encoded.reply,
                second_text(encoded, dropped),
                None if dropped else encoded.padded,
            ),
            labels=labels,
            special=self.special,
            unknown=frozenset([self._unknown_id] if unknown else []),
            default_position=self.default_position(ids),
            counts=Counts(
                sum(map(len, encoded.texts)),
                count_words(encoded),
                total,
                len(unknown),
                None if self.provisional else self.limit,
            ),
            cut=self._cut(encoded, dropped),
            provisional=self.provisional,
            notes=(*notes, *remarks_on(self.hf, prompt, encoded, unknown)),
        )

    def vocabulary(self) -> Vocabulary:
        pieces = [self._look_up(id) for id in range(len(self.hf))]
        return Vocabulary(pieces, [self.spelling.label(piece) for piece in pieces])

    def default_position(self, ids: Sequence[int]) -> int:
        """The first mask, or else the last token."""
        return ids.index(self._mask_id) if self._mask_id in ids else len(ids) - 1

    def label(self, id: int) -> str:
        return self.spelling.label(self.piece(id))

    def labels(self, ids: Sequence[int]) -> list[str]:
        return self.spelling.labels([self.piece(id) for id in ids])

    def _decode(self, id: int) -> str:
        return str(self.hf.decode([id]))

    def within_words(self, ids: Sequence[int]) -> tuple[int, ...]:
        """For ids that no text was tokenized into."""
        return within_words(ids, self.labels(ids), self.special, None)

    def single_id(self, token: str | int) -> int:
        """An id, or the text of exactly one token."""
        if not isinstance(token, str):
            return int(token)
        ids = self.hf(check_text(token), add_special_tokens=False)["input_ids"]
        if len(ids) != 1 or (ids[0] == self._unknown_id and token != self.piece(ids[0])):
            pieces = ", ".join(f"{label!r} ({id})" for label, id in zip(self.labels(ids[:8]), ids, strict=False))
            problem = f"{token[:40]!r} isn't one token of this vocabulary: it reads as {pieces or 'nothing'}."
            if (spaced := self.spaced_id(token)) is not None:
                problem += f" You may mean {self.label(spaced)!r}, with its space: id {spaced}."
            raise ExplorerError(problem)
        return int(ids[0])

    def spaced_id(self, word: str) -> int | None:
        """The token that is this word with a space before it, if there is one."""
        if not word[:1].isalnum():
            return None
        ids = self.hf(f" {word}", add_special_tokens=False)["input_ids"]
        return int(ids[0]) if len(ids) == 1 and self.label(ids[0]) == f" {word}" else None

    def target_ids(self, text: str) -> tuple[int, ...]:
        ids = self.hf(text_target=check_text(text), verbose=False)["input_ids"]
        if not ids:
            raise ExplorerError("The decoder's text gives no tokens: this tokenizer drops all of it. Type some words.")
        if self.limit and len(ids) > self.limit:
            raise ExplorerError(
                f"The decoder's text has {len(ids):,} tokens, and this model takes at most {self.limit:,}. Shorten it."
            )
        return tuple(ids)

    def _decoder_ids(self, prompt: Prompt) -> tuple[int, ...] | None:
        if not (self.has_decoder and prompt.continuation):
            return None
        if self.limit and len(prompt.continuation) > self.limit:
            raise ExplorerError(f"The decoder takes at most {self.limit:,} tokens, and it has been given more.")
        return prompt.continuation

    def encode_raw(self, prompt: Prompt) -> RawEncoding:
        """The latest is kept, since the app asks about one text many times."""
        prompt = replace(prompt, continuation=() if self.has_decoder else prompt.continuation)
        if (latest := self._latest) is None or latest[0] != prompt:
            latest = self._latest = prompt, encode(self.hf, prompt)
        return latest[1]

    def _look_up(self, id: int) -> str:
        # A model's vocabulary is often padded beyond its tokenizer's.
        try:
            piece = self.hf.convert_ids_to_tokens(id)
        except (IndexError, KeyError, OverflowError):
            piece = None
        return f"‹id {id}›" if piece is None else str(piece)

    def is_unknown(self, encoded: RawEncoding, at: int) -> bool:
        """GPT-2's unknown token is its end-of-text token, and is only ever typed."""
        if encoded.ids[at] != self._unknown_id or encoded.added[at]:
            return False
        piece = self.piece(self._unknown_id)
        return encoded.source(at).strip() != piece if encoded.rust else self._unknown_id != self.hf.eos_token_id

    def _unknown_positions(self, encoded: RawEncoding) -> list[int]:
        if self._unknown_id not in encoded.ids:
            return []
        return [at for at, id in enumerate(encoded.ids) if id == self._unknown_id and self.is_unknown(encoded, at)]

    def _cut(self, encoded: RawEncoding, dropped: list[tuple[int, int]]) -> Cut | None:
        if not dropped:
            return None
        first, end = dropped[0]
        start = encoded.span(first)[0] if encoded.rust and encoded.segment(first) == 0 else None
        labels = self.labels(encoded.ids[first : min(first + _CUT_LABELS, end)])
        return Cut(sum(end - start for start, end in dropped), start, labels, dropped)


def _left_out(count: int, prompt: Prompt, encoded: RawEncoding) -> str:
    if prompt.pair:
        return f"{count:,} are left out, the longer text's end first."
    if encoded.reply_prompt:
        return f"The last {count:,} before the prompt for the reply are left out, so the last message is cut or gone."
    return f"The last {count:,} are left out."
