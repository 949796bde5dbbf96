"""Writes a token into a prompt, so that all its other tokens stay as they are."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from explorer.errors import ExplorerError, check_index
from explorer.records.questions import Prompt, shared_start
from explorer.records.tokens import Edit
from explorer.tokenizing.encoding import Encoded, encode
from explorer.tokenizing.reader import Reader

_AS_IDS = "No text gives exactly these tokens, so here are their ids."
_CONTEXT = 8


def with_token(reader: Reader, prompt: Prompt, position: int, id: int) -> Edit:
    """`position` may be just past the end. Among generated tokens, those after it go."""
    own = encode(reader.tokenizer, replace(prompt, continuation=()))
    check_index("position", position, len(own.ids) + len(prompt.continuation) + 1, "This text")
    at_end = position == len(own.ids)
    generated = replace(prompt, continuation=(*prompt.continuation[: max(position - len(own.ids), 0)], id))
    if position > len(own.ids) or (at_end and (prompt.continuation or prompt.form in ("chat", "messages"))):
        return Edit(generated)
    wanted = [*own.ids[:position], id, *own.ids[position + 1 :]]
    for edited in _spellings(reader, replace(prompt, continuation=()), own, position, id):
        if _ids(reader.tokenizer, edited) == wanted:
            return Edit(edited)
    if at_end and prompt.form != "ids":
        return Edit(generated)
    if id >= len(reader.tokenizer):
        raise ExplorerError(f"Id {id} is past the tokenizer's vocabulary, so it can't be written into the text.")
    notes = () if prompt.form == "ids" else (_AS_IDS,)
    return Edit(Prompt(", ".join(map(str, wanted)), "ids", decoder_text=prompt.decoder_text), notes=notes)


def _spellings(reader: Reader, prompt: Prompt, own: Encoded, position: int, id: int) -> Iterator[Prompt]:
    """With and without the space before it, since vocabularies differ on whose that is."""
    if position == len(own.ids):
        field, start, end = "text", len(prompt.text), len(prompt.text)
    elif own.rust is None or own.added[position]:
        return
    else:
        field = "pair" if own.segment(position) else "text"
        shift = own.texts[0].rfind(prompt.text) if prompt.form == "chat" else 0
        start, end = (edge - shift for edge in own.span(position))
    text = getattr(prompt, field)
    piece = text_after(reader.tokenizer, own.ids[:position], [id], skip_special_tokens=False)
    before, after = text[: max(start, 0)], text[end:]
    for lead in (before.rstrip(" ") + piece, before + piece, before.rstrip(" ") + " " + piece.lstrip(" ")):
        for gap in ("", " "):
            yield replace(prompt, **{field: lead + gap + after})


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
