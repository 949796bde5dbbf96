"""A prompt from the Python API's arguments."""

import json
from collections.abc import Iterable
from typing import Any, TypedDict

from explorer.errors import ExplorerError
from explorer.records.questions import Prompt


class PromptOptions(TypedDict, total=False):
    pair: str | None
    chat: bool
    messages: list[dict[str, Any]] | None
    ids: Iterable[int] | None
    bos: bool
    special_tokens: bool
    decoder_text: str | None
    continuation: Iterable[int]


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
) -> Prompt:
    if sum(source is not None for source in (text, messages, ids)) != 1:
        raise ExplorerError("Give exactly one of a text, messages= and ids=.")
    if min(generated := tuple(map(int, continuation)), default=0) < 0:
        raise ExplorerError(f"There is no id {min(generated)}. Ids count from 0.")
    options = pair, bos, special_tokens, decoder_text, generated
    if messages is not None:
        return Prompt(json.dumps(messages), "messages", *options)
    if ids is not None:
        listed = ids.tolist() if hasattr(ids, "tolist") else [int(id) for id in ids]
        return Prompt(str(listed), "ids", *options)
    return Prompt("" if text is None else text, "chat" if chat else "text", *options)
