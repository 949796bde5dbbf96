"""Things about a tokenized text that usually mean a mistake. They are pointed out, never repaired."""

import re
import unicodedata
from typing import Any

from explorer.inputs.encoding import RawEncoding
from explorer.records.inputs import Prompt

_LOOSE_HANGUL = re.compile("[\u1100-\u1112][\u1161-\u1175]")
_MASKS = re.compile(r"\[MASK\]|<mask>", re.IGNORECASE)
_DECOMPOSED = (
    "The text has decomposed Hangul (NFD, as in macOS file names). It looks like the usual syllables, but this "
    "vocabulary doesn't have it, so the model gets {}. Normalising the text to NFC would change that."
)


def remarks_on(tokenizer: Any, prompt: Prompt, encoded: RawEncoding, unknown: list[int]) -> list[str]:
    remarks = list(encoded.notes)
    if doubled := _doubled(tokenizer, prompt, encoded):
        piece = tokenizer.convert_ids_to_tokens(encoded.ids[doubled])
        cause = "The input has it twice."
        if encoded.added[doubled] or encoded.added[doubled - 1]:
            cause = "The tokenizer adds it, and the text has it too: delete it, or use --no-special-tokens."
        remarks.append(f"{piece} is doubled, at positions {doubled - 1} and {doubled}. {cause}")
    if prompt.pair and encoded.type_ids is None and any(encoded.added) and encoded.rust and any(encoded.rust.type_ids):
        remarks.append(
            "This tokenizer gives out no token_type_ids, so the model gets none to tell the two texts apart."
        )
    if (mask := tokenizer.mask_token) and (typed := _other_mask(mask, encoded)):
        remarks.append(f"{typed} is plain text to this model. Its mask is {mask}.")
    loose = next((source for at in unknown if _LOOSE_HANGUL.search(source := encoded.source(at))), None)
    if loose and tokenizer.unk_token_id not in _ids(tokenizer, unicodedata.normalize("NFC", loose)):
        remarks.append(_DECOMPOSED.format(tokenizer.unk_token))
    return remarks


def _other_mask(mask: str, encoded: RawEncoding) -> str | None:
    return next((found[0] for text in encoded.texts for found in _MASKS.finditer(text) if found[0] != mask), None)


def _ids(tokenizer: Any, text: str) -> list[int]:
    return list(tokenizer(text, add_special_tokens=False)["input_ids"])


def _doubled(tokenizer: Any, prompt: Prompt, encoded: RawEncoding) -> int | None:
    """The position of the second of two equal boundary tokens that aren't both the template's."""
    ids = encoded.ids
    boundaries = {getattr(tokenizer, f"{role}_token_id", None) for role in ("bos", "eos", "cls", "sep")}
    # Among given ids, two in the middle may be a pair's template.
    places = (1, len(ids) - 1) if prompt.form == "ids" else [at for at, id in enumerate(ids) if id in boundaries]
    for at in places:
        if (
            0 < at < len(ids)
            and ids[at] == ids[at - 1] in boundaries
            and not (encoded.added[at] and encoded.added[at - 1])
        ):
            return at
    return None
