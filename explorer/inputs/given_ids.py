"""Ids that the user gives: a list, or a row of a batch with its attention mask. Padding is taken out here."""

import json
import re
from itertools import pairwise, takewhile
from typing import Any

from msgspec import DecodeError, convert

from explorer.errors import ExplorerError
from explorer.records.inputs import BatchRow

_SHAPE = 'Give ids such as 464,412, or an object such as {"input_ids": [0, 464], "attention_mask": [0, 1]}.'


def read_ids(text: str, tokenizer: Any) -> tuple[BatchRow, list[str]]:
    """With notes on how they were read. The row always has a mask."""
    row = _parse_row(text) if text.lstrip().startswith("{") else BatchRow(parse_numbers(text, "id"))
    if (wrong := next((id for id in row.input_ids if not 0 <= id < len(tokenizer)), None)) is not None:
        raise ExplorerError(f"There is no id {wrong}. This vocabulary has 0 to {len(tokenizer) - 1}.")
    _check_lengths(row)
    _check_not_packed(row)
    mask, notes = row.attention_mask, list[str]()
    if mask is None:
        mask, notes = _guess_mask(row.input_ids, tokenizer)
    elif not set(mask) <= {0, 1} or not any(mask):
        raise ExplorerError("An attention mask has 1 for each token and 0 for padding, and at least one 1.")
    elif not all(mask):
        notes = [f"Padding is masked and isn't shown: {mask.count(0):,} of the {len(mask):,} ids."]
    return BatchRow(row.input_ids, mask, row.token_type_ids, row.position_ids), notes


def parse_numbers(text: str, name: str) -> tuple[int, ...]:
    """Also as Python or torch prints them."""
    if re.search(r"\]\s*,?\s*\[", text):
        raise ExplorerError(f"These are several lists of {name}s. Give one (in Python, choose it with row=).")
    parts = re.findall(r"[^\s,\[\]()]+", text.strip().removeprefix("tensor"))
    if wrong := next((part for part in parts if not re.fullmatch(r"-?[0-9]{1,18}", part)), None):
        article = "an" if name == "id" else "a"
        raise ExplorerError(f"{wrong[:20]!r} isn't {article} {name}. Give whole numbers with commas between them.")
    return tuple(map(int, parts))


def _parse_row(text: str) -> BatchRow:
    try:
        return convert(json.loads(text), BatchRow)
    except (ValueError, DecodeError, RecursionError) as error:
        raise ExplorerError(f"These ids can't be read: {str(error)[:80]}. {_SHAPE}") from error


def _check_lengths(row: BatchRow) -> None:
    for name in ("attention_mask", "token_type_ids", "position_ids"):
        if (values := getattr(row, name)) is None:
            continue
        if len(values) != len(row.input_ids):
            raise ExplorerError(f"There are {len(row.input_ids):,} ids, and the {name} has {len(values):,} values.")
        if not all(0 <= value < 2**31 for value in values):
            raise ExplorerError(f"The {name} has a value that is negative or too large.")


def _check_not_packed(row: BatchRow) -> None:
    """transformers keeps attention within each sequence there, or not, depending on the cache and the kernel."""
    steps = {after - before for before, after in pairwise(row.unmasked(row.position_ids or ()))}
    if min(steps, default=1) < 0 or (row.attention_mask is None and steps - {1}):
        raise ExplorerError(
            "These position_ids don't count up by one, as in a row of several packed sequences. Give one sequence."
        )


def _guess_mask(ids: tuple[int, ...], tokenizer: Any) -> tuple[tuple[int, ...], list[str]]:
    """A run of pad ids at either end is padding. Without a pad token, batches are padded with the end token."""
    pad = tokenizer.eos_token_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id
    before, after = (len(list(takewhile(lambda id: id == pad, some))) for some in (ids, reversed(ids)))
    if before == len(ids) or not (before or after):
        return (1,) * len(ids), []
    notes, name = [], tokenizer.convert_ids_to_tokens(pad)
    if pad in (tokenizer.eos_token_id, tokenizer.bos_token_id):
        before, after = (0 if count == 1 else count for count in (before, after))
        if before or after or tokenizer.pad_token_id is not None:
            notes.append(f"{name} also starts or ends a text. One alone is read as text, and several as padding.")
    if before or after:
        notes.append(f"Padding is masked and isn't shown: {before + after:,} × {name}. To choose, give --mask.")
    return (0,) * before + (1,) * (len(ids) - before - after) + (0,) * after, notes
