"""A prompt in any of its forms, through the tokenizer once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from explorer.errors import ExplorerError, check_text
from explorer.inputs.chat_template import render
from explorer.inputs.conversations import Conversation, parse
from explorer.inputs.given_ids import read_ids
from explorer.records.inputs import BatchRow, Prompt, Span, shared_start

_STAND_IN = "TheAssistantsReply"
_MOST_TOKENS = 5_000_000
_CHARACTERS_AT_ONCE = 100_000


@dataclass
class RawEncoding:
    texts: list[str]
    """One, or the two of a pair."""
    ids: list[int]
    added: list[int]
    """1 where the template or `bos` put the token."""
    type_ids: list[int] | None
    rust: Any = None
    """The Rust tokenizer's encoding, which knows offsets and words. Asked token by token, since its lists are slow."""
    shift: int = 0
    """How many tokens we put before the encoding's."""
    reply: Span | None = None
    reply_prompt: int = 0
    """How many tokens at the end close a conversation's last turn and open the assistant's."""
    notes: tuple[str, ...] = ()
    padded: BatchRow | None = None

    def segment(self, at: int) -> int:
        if self.added[at] or len(self.texts) == 1:
            return 0
        if self.rust is None:
            return self.type_ids[at] if self.type_ids else 0
        return self.rust.token_to_sequence(at - self.shift) or 0

    def span(self, at: int) -> Span:
        return (0, 0) if self.rust is None or self.added[at] else self.rust.token_to_chars(at - self.shift)

    def word(self, at: int) -> tuple[int, int] | None:
        """Its segment, and its number there."""
        if self.rust is None or self.added[at]:
            return None
        return self.segment(at), self.rust.token_to_word(at - self.shift)

    def word_numbers(self) -> list[int | None] | None:
        """Of every token, counted anew in each text."""
        return None if self.rust is None else [None] * self.shift + self.rust.word_ids

    def source(self, at: int) -> str:
        return self.texts[self.segment(at)][slice(*self.span(at))]


def encode(tokenizer: Any, prompt: Prompt) -> RawEncoding:
    check_text(prompt.text)
    if prompt.pair is not None and prompt.form != "text":
        raise ExplorerError("A pair is two plain texts, so it can't go with a chat, messages or ids. Leave one out.")
    if prompt.form == "ids":
        encoded = _encode_ids(tokenizer, prompt.text)
    elif prompt.form == "text":
        texts = [prompt.text, *([check_text(prompt.pair)] if prompt.pair else [])]
        encoded = _tokenize(tokenizer, texts, prompt.special_tokens)
    else:
        encoded = _encode_conversation(tokenizer, prompt)
    if prompt.bos:
        _start_with_bos(tokenizer, encoded)
    if prompt.continuation:
        ids = [*encoded.ids, *prompt.continuation]
        type_ids = encoded.type_ids and encoded.type_ids + encoded.type_ids[-1:] * len(prompt.continuation)
        encoded = RawEncoding(
            [tokenizer.decode(ids)],
            ids,
            [0] * len(ids),
            type_ids,
            reply=(len(encoded.ids), len(ids)),
            notes=encoded.notes,
        )
    if not encoded.ids:
        raise ExplorerError("The text gives no tokens: this tokenizer drops all of it. Type some words.")
    return encoded


def has_more_tokens(tokenizer: Any, texts: Sequence[str], most: int) -> bool:
    """Counted a piece at a time, since a whole text's tokens can take gigabytes. No token is shorter than a byte."""
    if sum(len(text.encode()) for text in texts) <= most:
        return False
    pieces = (text[at : at + _CHARACTERS_AT_ONCE] for text in texts for at in range(0, len(text), _CHARACTERS_AT_ONCE))
    counts = (len(tokenizer(piece, add_special_tokens=False, verbose=False)["input_ids"]) for piece in pieces)
    return any(total > most for total in accumulate(counts))


def _tokenize(tokenizer: Any, texts: list[str], special_tokens: bool) -> RawEncoding:
    if has_more_tokens(tokenizer, texts, _MOST_TOKENS):
        raise ExplorerError(f"The text has more than {_MOST_TOKENS:,} tokens, which is the limit. Shorten it.")
    result = tokenizer(
        *texts,
        add_special_tokens=special_tokens,
        return_special_tokens_mask=True,
        return_attention_mask=False,
        verbose=False,
    )
    rust = result.encodings[0] if result.encodings else None
    return RawEncoding(texts, result["input_ids"], result["special_tokens_mask"], result.get("token_type_ids"), rust)


def _start_with_bos(tokenizer: Any, encoded: RawEncoding) -> None:
    if (bos := tokenizer.bos_token_id) is None:
        raise ExplorerError("This tokenizer has no BOS token to put first. Leave out --bos (in the app, press b).")
    if encoded.ids[:1] != [bos]:
        if encoded.padded and encoded.padded.position_ids:
            raise ExplorerError("These position_ids have no place for a BOS token. Leave one of the two out.")
        encoded.ids, encoded.added, encoded.shift = [bos, *encoded.ids], [1, *encoded.added], 1
        encoded.type_ids, encoded.padded = encoded.type_ids and [0, *encoded.type_ids], None


def _segments(tokenizer: Any, ids: list[int]) -> list[int] | None:
    """A pair's ids get their segments back, where the tokenizer's own pairs change segment after the first SEP."""
    if (separator := tokenizer.sep_token_id) not in ids[:-1]:
        return None

    def split(some: list[int]) -> list[int]:
        first = some.index(separator) + 1 if separator in some else len(some)
        return [0] * first + [1] * (len(some) - first)

    example = tokenizer("a", "b")
    return split(ids) if example.get("token_type_ids") == split(example["input_ids"]) else None


def _encode_ids(tokenizer: Any, text: str) -> RawEncoding:
    row, notes = read_ids(text, tokenizer)
    ids = list(row.unmasked(row.input_ids))
    type_ids = list(row.unmasked(row.token_type_ids)) if row.token_type_ids else _segments(tokenizer, ids)
    if type_ids and not row.token_type_ids:
        notes.append("These ids look like a pair, so those after the first separator get token_type_id 1.")
    padded = row if row.position_ids or len(ids) < len(row.input_ids) else None
    return RawEncoding([tokenizer.decode(ids)], ids, [0] * len(ids), type_ids, notes=tuple(notes), padded=padded)


def _encode_conversation(tokenizer: Any, prompt: Prompt) -> RawEncoding:
    conversation = (
        Conversation([{"role": "user", "content": prompt.text}]) if prompt.form == "chat" else parse(prompt.text)
    )
    rendered = render(tokenizer, conversation)
    # A chat template writes its own special tokens.
    encoded = _tokenize(tokenizer, [rendered.text], special_tokens=False)
    encoded.notes = rendered.notes
    if prompt.bos:  # before the reply's positions are counted
        _start_with_bos(tokenizer, encoded)
    if not conversation.wants_reply:
        encoded.reply = _final_reply(tokenizer, conversation, encoded)
    elif rendered.after_last:
        after = _tokenize(tokenizer, [rendered.after_last], special_tokens=False).ids
        shared = shared_start(after[::-1], encoded.ids[: -len(after) - 1 : -1])
        encoded.reply_prompt = shared + (shared < len(after))  # a token can span the content's end and the marker
    return encoded


def _final_reply(tokenizer: Any, conversation: Conversation, encoded: RawEncoding) -> Span | None:
    """From where the template puts its content, through the first special token that the template has after that."""
    stand_in = [*conversation.messages[:-1], {"role": "assistant", "content": _STAND_IN}]
    head, found, tail = render(tokenizer, conversation._replace(messages=stand_in)).text.rpartition(_STAND_IN)
    before, after = (_tokenize(tokenizer, [part], special_tokens=False).ids for part in (head, tail))
    ids, added = encoded.ids, tokenizer.added_tokens_decoder
    start, end = encoded.shift + shared_start(before, ids[encoded.shift :]), len(ids)
    if (marker := next((id for id in after if id in added and added[id].special), None)) is not None:
        places = [at for at, id in enumerate(ids) if id == marker][-after.count(marker) :]
        end = places[0] + 1 if places else end
    return (start, end) if found and 0 < start < end else None
