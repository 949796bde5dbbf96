"""Writes a token into a prompt, so that all its other tokens stay as they are."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from msgspec.structs import replace

from explorer.errors import ExplorerError, check_index
from explorer.inputs.encoding import RawEncoding, encode
from explorer.inputs.tokenizer import Tokenizer
from explorer.records.inputs import Prompt, shared_start
from explorer.records.tokens import EditedPrompt

_AS_IDS = "No text gives exactly these tokens, so here are their ids."
_CONTEXT = 8
_CONTENT = re.compile(r'(?<!\\)"(?:content|text|system)"\s*:\s*("(?:[^"\\]|\\.)+")')


def with_token(tokenizer: Tokenizer, prompt: Prompt, position: int, id: int) -> EditedPrompt:
    """`position` may be just past the end. Among generated tokens, those after it go."""
    own = encode(tokenizer.hf, replace(prompt, continuation=()))
    check_index("position", position, len(own.ids) + len(prompt.continuation) + 1, "This text")
    if tokenizer.limit and position >= tokenizer.limit:
        raise ExplorerError(f"The text is full: this model takes at most {tokenizer.limit:,} tokens.")
    at_end = position == len(own.ids)
    generated = replace(prompt, continuation=(*prompt.continuation[: max(position - len(own.ids), 0)], id))
    if position > len(own.ids) or (at_end and (prompt.continuation or prompt.form in ("chat", "messages"))):
        return EditedPrompt(generated)
    wanted = [*own.ids[:position], id, *own.ids[position + 1 :]]
    for edited in _spellings(tokenizer, replace(prompt, continuation=()), own, position, id):
        if _ids(tokenizer.hf, edited) == wanted:
            return EditedPrompt(edited)
    if at_end and prompt.form != "ids":
        return EditedPrompt(generated)
    if id >= len(tokenizer.hf):
        raise ExplorerError(f"Id {id} is past the tokenizer's vocabulary, so it can't be written into the text.")
    notes = () if prompt.form == "ids" else (_AS_IDS,)
    as_ids = Prompt(", ".join(map(str, wanted)), "ids", decoder_text=prompt.decoder_text)
    if _ids(tokenizer.hf, as_ids) != wanted:  # a pad token at an end would be masked
        as_ids = replace(as_ids, text=json.dumps({"input_ids": wanted, "attention_mask": [1] * len(wanted)}))
    return EditedPrompt(as_ids, notes=notes)


def _spellings(tokenizer: Tokenizer, prompt: Prompt, own: RawEncoding, position: int, id: int) -> Iterator[Prompt]:
    """First with the spaces as they are. Vocabularies differ on which token those belong to."""
    if position == len(own.ids):
        segment, (start, end) = 0, (len(prompt.text), len(prompt.text))
    elif own.rust is None or own.added[position]:
        return
    else:
        segment, (start, end) = own.segment(position), own.span(position)
    piece = text_after(tokenizer.hf, own.ids[:position], [id], skip_special_tokens=False).lstrip(" ") or " "
    for text, shift, with_text in _parts(prompt, own.texts[segment], segment):
        if 0 <= shift <= start + 1 and end - shift <= len(text):
            before, old, after = text[: max(start - shift, 0)], text[start - shift : end - shift], text[end - shift :]
            for lead in (
                before + (" " if old.startswith(" ") else ""),
                before.rstrip(" "),
                before.rstrip(" ") + " ",
                before,
            ):
                yield from (with_text(lead + piece + gap + after) for gap in ("", " "))


def _parts(prompt: Prompt, tokenized: str, segment: int) -> Iterator[tuple[str, int, Callable[[str], Prompt]]]:
    """Each text that the user wrote, where it is in what was tokenized, and the prompt with another in its place."""
    if prompt.form != "messages":
        text, field = (prompt.pair or "", "pair") if segment else (prompt.text, "text")
        yield text, tokenized.rfind(text), lambda new: replace(prompt, **{field: new})
        return
    for found in _CONTENT.finditer(prompt.text):

        def with_content(new: str, found: re.Match[str] = found) -> Prompt:
            start, end = found.span(1)
            return replace(prompt, text=prompt.text[:start] + json.dumps(new, ensure_ascii=False) + prompt.text[end:])

        content = json.loads(found[1])
        yield from ((content, place.start(), with_content) for place in re.finditer(re.escape(content), tokenized))


def _ids(tokenizer: Any, prompt: Prompt) -> list[int] | None:
    try:
        return encode(tokenizer, prompt).ids
    except ExplorerError:
        return None


def text_after(tokenizer: Any, before: list[int], ids: list[int], skip_special_tokens: bool) -> str:
    """What `ids` add to a text. Decoded alone, they can lose the space that they begin with."""
    context = before[-_CONTEXT:]
    start, whole, alone = (
        str(tokenizer.decode(some, skip_special_tokens=skip_special_tokens)) for some in (context, context + ids, ids)
    )
    return whole[len(start) :] if whole.startswith(start) else alone


def continued(tokenizer: Any, before: tuple[int, ...], text: str) -> tuple[int, ...]:
    """The ids of a text with more after it. Its last tokens can change, as a newline does before an indent."""
    context = str(tokenizer.decode(before[-_CONTEXT:]))
    start, whole, alone = (
        tuple(tokenizer(some, add_special_tokens=False, verbose=False)["input_ids"])
        for some in (context, context + text, text)
    )
    same = shared_start(start, whole)
    kept = len(before) - len(start) + same
    return before[:kept] + whole[same:] if kept > 0 and before[kept:] == start[same:] else before + alone
