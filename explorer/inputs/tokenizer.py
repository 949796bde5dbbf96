"""Turns a prompt into the tokens that a model gets."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Literal

from msgspec.structs import replace

from explorer.errors import ExplorerError, Unavailable, check_index, check_text
from explorer.inputs.alignment import changes
from explorer.inputs.encoding import RawEncoding, encode, has_more_tokens
from explorer.inputs.fitting import count_words, second_text, spans_to_drop, without
from explorer.inputs.pipeline import describe
from explorer.inputs.remarks import remarks_on
from explorer.inputs.spelling import Spelling
from explorer.inputs.subwords import UNTRACED, Subwords
from explorer.inputs.trace import Trace
from explorer.inputs.words import within_words
from explorer.records.inputs import Prompt, RunId
from explorer.records.sites import Edit, Site
from explorer.records.tokens import PAIR_JOINT, Counts, Cut, Encoding, InsideWord, Token, Tokens, Vocabulary, Word

Overflow = Literal["refuse", "cut", "keep"]

_CUT_LABELS = 40
_MOST_STEPS = 500_000
_TOO_MANY_STEPS = (
    f"The text has more than {_MOST_STEPS:,} tokens, which is the limit for listing every step. "
    "Split it, keep what the model takes with --truncate, or scroll through it in the app."
)
# A stretch grows to whole words, but some tokenizers take a whole text as one word.
_LONGEST_WORD = 128
_NO_STEPS = "This tokenizer is written in Python and doesn't expose its steps or offsets."
_PART_OF_WORD = "This word is long, so these are the steps of only its part around the cursor."
_GIVEN_IDS = "These ids were given directly, so no step made them."
_GENERATED = "Generated ids go in as they are, so the tokenizer's steps aren't shown."


class Reader:
    """A tokenizer with transformers' interface, and the most tokens that its model takes."""

    def __init__(
        self,
        tokenizer: Any,
        limit: int | None,
        provisional: bool = False,
        notes: tuple[str, ...] = (),
        has_decoder: bool = False,
    ) -> None:
        self._has_decoder = has_decoder
        self.tokenizer, self.limit, self.provisional, self._notes = tokenizer, limit, provisional, notes
        self._backend = getattr(tokenizer, "backend_tokenizer", None)
        self._pipeline = describe(self._backend) if self._backend is not None else None
        self._added = dict(tokenizer.added_tokens_decoder)
        self.special = frozenset(id for id, token in self._added.items() if token.special)
        literal = {token.content for token in self._added.values()}
        self._spelling = Spelling(self._pipeline, literal, bytes_as_latin_1=getattr(tokenizer, "vocab_size", 0) == 256)
        self._subwords = Subwords(self._backend, self._spelling.labels) if self._backend is not None else None
        self._unknown_id, self._mask_id = tokenizer.unk_token_id, tokenizer.mask_token_id
        self._piece, self.text = cache(self._look_up), cache(self._decode)
        self._latest: tuple[Prompt, RawEncoding] | None = None

    def read(self, prompt: Prompt, overflow: Overflow = "refuse") -> Encoding:
        encoded = self._encode(prompt)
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
            run=RunId(
                tuple(ids),
                tuple(without(encoded.type_ids, dropped)) if encoded.type_ids else None,
                None if prompt.decoder_text is None or self.provisional else self.target_ids(prompt.decoder_text),
                within_words(ids, labels, self.special, numbers and without(numbers, dropped)),
                self._decoder_ids(prompt),
                None if dropped else encoded.reply,
                second_text(encoded, dropped),
                None if dropped else encoded.padded,
                edits=tuple(Edit(Site("head", h.layer, h.head, h.kind)) for h in prompt.off),
            ),
            labels=labels,
            special=self.special,
            unknown=frozenset([self._unknown_id] if unknown else []),
            default_position=ids.index(self._mask_id) if self._mask_id in ids else len(ids) - 1,
            counts=Counts(
                sum(map(len, encoded.texts)),
                count_words(encoded),
                total,
                len(unknown),
                None if self.provisional else self.limit,
            ),
            cut=self._cut(encoded, dropped),
            provisional=self.provisional,
            notes=(*notes, *remarks_on(self.tokenizer, prompt, encoded, unknown)),
        )

    def tokens(self, prompt: Prompt, overflow: Overflow = "refuse") -> Tokens:
        return self.every_step(self.read_for_steps(prompt, overflow))

    def read_for_steps(self, prompt: Prompt, overflow: Overflow) -> Encoding:
        """A text that has too many steps to list is refused before all of it is tokenized."""
        texts = [check_text(text) for text in (prompt.text, prompt.pair) if text and prompt.form == "text"]
        if overflow == "keep" and has_more_tokens(self.tokenizer, texts, _MOST_STEPS):
            raise ExplorerError(_TOO_MANY_STEPS)
        return self.read(prompt, overflow)

    def every_step(self, encoding: Encoding) -> Tokens:
        """The steps of the tokens that aren't cut, with what happens inside each word."""
        if len(encoding.labels) > _MOST_STEPS:
            raise ExplorerError(_TOO_MANY_STEPS)
        positions = without(list(range(encoding.counts.tokens)), encoding.cut.spans if encoding.cut else [])
        return self._steps(encoding, positions, explain=True)

    def stretch(self, encoding: Encoding, start: int, end: int) -> Tokens:
        """The steps of some of the whole text's tokens, cut or not."""
        return self._steps(encoding, self._around(self._encode(encoding.prompt), start, end), explain=False)

    def inside_word(self, encoding: Encoding, position: int) -> InsideWord:
        """`position` counts the whole text's tokens."""
        check_index("position", position, encoding.counts.tokens, "This text")
        encoded = self._encode(encoding.prompt)
        positions = self._around(encoded, position, position + 1)
        found = inside_word(self._steps(encoding, positions, explain=True), position - positions[0])
        neighbours = [at for at in (positions[0] - 1, positions[-1] + 1) if 0 <= at < len(encoded.ids)]
        if any(encoded.word(at) == encoded.word(position) for at in neighbours):
            return replace(found, word=replace(found.word, remark=_PART_OF_WORD))
        return found

    def vocabulary(self) -> Vocabulary:
        pieces = [self._look_up(id) for id in range(len(self.tokenizer))]
        return Vocabulary(pieces, [self._spelling.label(piece) for piece in pieces])

    def label(self, id: int) -> str:
        return self._spelling.label(self._piece(id))

    def labels(self, ids: Sequence[int]) -> list[str]:
        return self._spelling.labels([self._piece(id) for id in ids])

    def _decode(self, id: int) -> str:
        return str(self.tokenizer.decode([id]))

    def within_words(self, ids: Sequence[int]) -> tuple[int, ...]:
        """For ids that no text was tokenized into."""
        return within_words(ids, self.labels(ids), self.special, None)

    def single_id(self, token: str | int) -> int:
        """An id, or the text of exactly one token."""
        if not isinstance(token, str):
            return int(token)
        ids = self.tokenizer(check_text(token), add_special_tokens=False)["input_ids"]
        if len(ids) != 1 or (ids[0] == self._unknown_id and token != self._piece(ids[0])):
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
        ids = self.tokenizer(f" {word}", add_special_tokens=False)["input_ids"]
        return int(ids[0]) if len(ids) == 1 and self.label(ids[0]) == f" {word}" else None

    def target_ids(self, text: str) -> tuple[int, ...]:
        ids = self.tokenizer(text_target=check_text(text), verbose=False)["input_ids"]
        if not ids:
            raise ExplorerError("The decoder's text gives no tokens: this tokenizer drops all of it. Type some words.")
        if self.limit and len(ids) > self.limit:
            raise ExplorerError(
                f"The decoder's text has {len(ids):,} tokens, and this model takes at most {self.limit:,}. Shorten it."
            )
        return tuple(ids)

    def _decoder_ids(self, prompt: Prompt) -> tuple[int, ...] | None:
        if not (self._has_decoder and prompt.continuation):
            return None
        if self.limit and len(prompt.continuation) > self.limit:
            raise ExplorerError(f"The decoder takes at most {self.limit:,} tokens, and it has been given more.")
        return prompt.continuation

    def _encode(self, prompt: Prompt) -> RawEncoding:
        """The latest is kept, since the app asks about one text many times."""
        prompt = replace(prompt, off=(), baseline=None, continuation=() if self._has_decoder else prompt.continuation)
        if (latest := self._latest) is None or latest[0] != prompt:
            latest = self._latest = prompt, encode(self.tokenizer, prompt)
        return latest[1]

    def _look_up(self, id: int) -> str:
        # A model's vocabulary is often padded beyond its tokenizer's.
        try:
            piece = self.tokenizer.convert_ids_to_tokens(id)
        except (IndexError, KeyError, OverflowError):
            piece = None
        return f"‹id {id}›" if piece is None else str(piece)

    def _is_unknown(self, encoded: RawEncoding, at: int) -> bool:
        """GPT-2's unknown token is its end-of-text token, and is only ever typed."""
        if encoded.ids[at] != self._unknown_id or encoded.added[at]:
            return False
        piece = self._piece(self._unknown_id)
        return encoded.source(at).strip() != piece if encoded.rust else self._unknown_id != self.tokenizer.eos_token_id

    def _unknown_positions(self, encoded: RawEncoding) -> list[int]:
        if self._unknown_id not in encoded.ids:
            return []
        return [at for at, id in enumerate(encoded.ids) if id == self._unknown_id and self._is_unknown(encoded, at)]

    def _cut(self, encoded: RawEncoding, dropped: list[tuple[int, int]]) -> Cut | None:
        if not dropped:
            return None
        first, end = dropped[0]
        start = encoded.span(first)[0] if encoded.rust and encoded.segment(first) == 0 else None
        labels = self.labels(encoded.ids[first : min(first + _CUT_LABELS, end)])
        return Cut(sum(end - start for start, end in dropped), start, labels, dropped)

    def _around(self, encoded: RawEncoding, start: int, end: int) -> list[int]:
        """Grown to whole words, or failing that to whole characters."""

        def edge(at: int, step: int) -> int:
            for distance in range(_LONGEST_WORD + 4):
                if (
                    not 0 < at < len(encoded.ids)
                    or encoded.word(at) is None
                    or encoded.word(at) != encoded.word(at - 1)
                ):
                    break
                if distance >= _LONGEST_WORD and encoded.span(at) != encoded.span(at - 1):
                    break
                at += step
            return at

        return list(range(edge(max(start, 0), -1), edge(min(end, len(encoded.ids)), 1)))

    def _steps(self, encoding: Encoding, positions: list[int], explain: bool) -> Tokens:
        encoded = self._encode(encoding.prompt)
        ids = [encoded.ids[at] for at in positions]
        tokens = [
            self._token(encoded, at, label, encoding.cut) for at, label in zip(positions, self.labels(ids), strict=True)
        ]
        decoded, notes = self.tokenizer.decode(ids), (*encoding.notes, *self._notes)
        if encoded.rust and self._backend is not None and self._subwords:
            trace = Trace(
                self._backend, self._subwords, self._spelling.label, self._added, encoded, positions, tokens, decoded
            )
            text, normalised, tokens = trace.text, trace.normalised, trace.tokens
            words = self._explained(trace, self._subwords) if explain else trace.words
            differences = trace.normalised_changes, trace.decoded_changes
            notes += (UNTRACED.replace("this word", "some words"),) * any(word.remark == UNTRACED for word in words)
        else:
            text = normalised = PAIR_JOINT.join(encoded.texts) if len(ids) == len(encoded.ids) else decoded
            words, differences = [], ([], changes(text, decoded, ()))
            generated = encoding.prompt.continuation and not self._has_decoder
            notes += (_GENERATED if generated else _GIVEN_IDS if encoding.prompt.form == "ids" else _NO_STEPS,)
        return Tokens(
            text=text,
            normalised=normalised,
            words=words,
            tokens=tokens,
            input_ids=ids,
            token_type_ids=[encoded.type_ids[at] for at in positions] if encoded.type_ids else None,
            attention_mask=[1] * len(ids),
            decoded=decoded,
            normalised_changes=differences[0],
            decoded_changes=differences[1],
            pipeline=self._pipeline if encoded.rust else None,
            counts=encoding.counts,
            cut=encoding.cut,
            first=positions[0],
            provisional=self.provisional,
            notes=notes,
        )

    def _explained(self, trace: Trace, subwords: Subwords) -> list[Word]:
        known: dict[tuple[str | None, ...], Word] = {}
        for word, spelled in zip(trace.words, trace.spellings, strict=True):
            if (key := (spelled, *word.pieces)) not in known:
                known[key] = subwords.kept_whole(word) if spelled is None else subwords.explain(word, spelled)
        return [known[spelled, *word.pieces] for word, spelled in zip(trace.words, trace.spellings, strict=True)]

    def _token(self, encoded: RawEncoding, at: int, label: str, cut: Cut | None) -> Token:
        id, added, unknown = encoded.ids[at], bool(encoded.added[at]), self._is_unknown(encoded, at)
        special = added or (id in self.special and not unknown)
        left_out = cut is not None and any(start <= at < end for start, end in cut.spans)
        return Token(
            id,
            self._piece(id),
            label,
            *encoded.span(at),
            special,
            added,
            unknown,
            encoded.segment(at),
            left_out=left_out,
        )


def _left_out(count: int, prompt: Prompt, encoded: RawEncoding) -> str:
    if prompt.pair:
        return f"{count:,} are left out, the longer text's end first."
    if encoded.reply_prompt:
        return f"The last {count:,} before the prompt for the reply are left out, so the last message is cut or gone."
    return f"The last {count:,} are left out."


def inside_word(record: Tokens, index: int) -> InsideWord:
    """The word that one of a record's tokens belongs to."""
    if record.pipeline is None:
        raise Unavailable(f"There are no steps inside a word to show. {record.notes[-1]}")
    if (number := record.tokens[index].word) is None:
        raise Unavailable(f"{record.tokens[index].piece} was added by the template, and is part of no word.")
    labels = [token.label for token in record.tokens if token.word == number]
    return InsideWord(record.pipeline.model or "", record.words[number], labels)
