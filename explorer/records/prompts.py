"""A prompt from the arguments that Python, a command or a tour gives."""

import json
from collections.abc import Iterable
from typing import Any, TypedDict, Unpack

from explorer.errors import ExplorerError, check_index, summarise
from explorer.records.inputs import Given, Prompt
from explorer.records.sites import ablations_of


class PromptOptions(TypedDict, total=False):
    pair: str | None
    chat: bool
    messages: list[dict[str, Any]] | None
    ids: Iterable[int] | None
    bos: bool
    special_tokens: bool
    decoder_text: str | None
    continuation: Iterable[int]
    ablate: str | Iterable[str | tuple[int, int]]
    input_ids: Any
    attention_mask: Any
    token_type_ids: Any
    position_ids: Any
    row: int


def given_of(text: str | None, truncate: bool, **options: Unpack[PromptOptions]) -> Given:
    others: dict[str, Any] = {name: value for name, value in options.items() if name != "ablate"}
    return Given(prompt_of(text, **others), "cut" if truncate else "refuse", ablations_of(options.get("ablate", ())))


def prompt_of(
    text: str | None,
    pair: str | None = None,
    chat: bool = False,
    messages: list[dict[str, Any]] | None = None,
    ids: Iterable[int] | None = None,
    bos: bool = False,
    special_tokens: bool = True,
    decoder_text: str | None = None,
    continuation: Iterable[int] = (),
    input_ids: Any = None,
    attention_mask: Any = None,
    token_type_ids: Any = None,
    position_ids: Any = None,
    row: int | None = None,
) -> Prompt:
    batch = {"attention_mask": attention_mask, "token_type_ids": token_type_ids, "position_ids": position_ids}
    batch = {name: values for name, values in batch.items() if values is not None}
    is_batch = bool(batch) or input_ids is not None or row is not None
    if is_batch and (ids is None) == (input_ids is None):
        raise ExplorerError("A batch needs its ids, as either input_ids= or ids=.")
    ids = ids if input_ids is None else input_ids
    if sum(source is not None for source in (text, messages, ids)) != 1:
        raise ExplorerError("Give exactly one of a text, messages= and ids=.")
    if min(generated := tuple(map(int, continuation)), default=0) < 0:
        raise ExplorerError(f"There is no id {min(generated)}. Ids count from 0.")
    options = pair, bos, special_tokens, decoder_text, generated
    if messages is not None:
        try:
            return Prompt(json.dumps(messages), "messages", *options)
        except (TypeError, ValueError, RecursionError) as error:
            raise ExplorerError(f"The messages can hold only what JSON can. {summarise(error)}") from error
    if is_batch:
        return Prompt(json.dumps(_row_of({"input_ids": ids} | batch, row or 0)), "ids", *options)
    if ids is not None:
        listed = ids.tolist() if hasattr(ids, "tolist") else [int(id) for id in ids]
        return Prompt(str(listed), "ids", *options)
    return Prompt("" if text is None else text, "chat" if chat else "text", *options)


def _row_of(batch: dict[str, Any], row: int) -> dict[str, list[int]]:
    """Each value is a tensor, an array or a list, of one row or of several."""
    found = {}
    for name, given in batch.items():
        values = given.tolist() if hasattr(given, "tolist") else list(given)
        rows = values if values and isinstance(values[0], Iterable) else [values]
        if name == "input_ids" or len(rows) > 1:  # one row of positions can serve a whole batch
            check_index("row", row, len(rows), "This batch")
        try:
            found[name] = [_whole(value) for value in rows[row if len(rows) > 1 else 0]]
        except (TypeError, ValueError, OverflowError) as error:
            raise ExplorerError(f"{name} must have one whole number for each token of each row.") from error
    return found


def _whole(value: Any) -> int:
    if int(value) != value:
        raise ValueError(value)
    return int(value)
