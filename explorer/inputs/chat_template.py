"""Puts a conversation through a tokenizer's chat template, and finds out what the template left out."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from explorer.errors import ExplorerError, check_text, summarise
from explorer.inputs.conversations import Conversation, Message, text_of, with_parsed_arguments

_MARK = "ContentOfMessage{}End"
_MARKS = re.compile(_MARK.format(r"(\d+)"))
_PRINTED_PART = re.compile(r"""["']text["']: ?["']ContentOfMessage""")
# They only tie a result to its call, and most templates go by the order instead.
_UNREPORTED = ("role", "content", "tool_call_id")
_MOST_FIELDS = 12


class Rendered(NamedTuple):
    text: str
    after_last: str
    """What the template puts after the last message's content."""
    notes: tuple[str, ...]


def render(tokenizer: Any, given: Conversation) -> Rendered:
    """A conversation that doesn't end with the assistant's turn gets the prompt for one."""
    if not tokenizer.chat_template:
        raise ExplorerError("This tokenizer has no chat template. Give a plain text, or open an instruct model.")
    conversation, text, marked = _best_form(tokenizer, _with_known_roles(tokenizer, given))
    _, found, after = marked.rpartition(_MARK.format(len(conversation.messages) - 1))
    notes = []
    if unused := [*_missing_messages(conversation, marked), *_unused_fields(tokenizer, conversation, text)]:
        notes.append(f"This chat template leaves out {', '.join(unused)}, so the model doesn't see that.")
    if given.ignored:
        notes.append(f"These fields of the conversation aren't used: {', '.join(given.ignored[:_MOST_FIELDS])}.")
    return Rendered(check_text(text), after if found else "", tuple(notes))


def _best_form(tokenizer: Any, conversation: Conversation) -> tuple[Conversation, str, str]:
    """The first that the template reads in full, with its text, and that with a mark in place of each content.

    Templates differ in whether a content is a string or a list of parts, and print or skip the other kind.
    """
    best: tuple[int, Conversation, str, str] | None = None
    refusal: Exception | None = None
    for form in _forms(conversation):
        try:
            text, marked = _apply(tokenizer, form), _apply(tokenizer, _marked(form))
        except Exception as error:
            refusal = refusal or error
            continue
        missing = len(_missing_messages(form, marked)) + _is_unused(tokenizer, form, "tool_calls", text)
        if not _PRINTED_PART.search(marked) and (best is None or missing < best[0]):
            best = missing, form, text, marked
            if not missing:
                break
    if best is None:
        reason = summarise(refusal) if refusal else "It prints each content as data."
        raise ExplorerError(f"The chat template refuses this conversation. {reason}") from refusal
    return best[1:]


def _forms(conversation: Conversation) -> Iterator[Conversation]:
    def as_string(message: Message) -> Message:
        return message | {"content": text_of(message.get("content"))}

    def as_parts(message: Message) -> Message:
        content = message.get("content", "")
        return message if isinstance(content, list) else message | {"content": [{"type": "text", "text": content}]}

    def as_given(message: Message) -> Message:
        return message

    def with_null(message: Message) -> Message:
        """Some templates write the tool calls only then."""
        return as_string(message) if text_of(message.get("content")) else message | {"content": None}

    for change_calls in (with_parsed_arguments, as_given):
        for change_content in (as_given, as_string, as_parts, with_null):
            yield _changed(_changed(conversation, change_calls), change_content)


def _with_known_roles(tokenizer: Any, conversation: Conversation) -> Conversation:
    """OpenAI's newer name for the system prompt."""
    if "developer" in str(tokenizer.chat_template):
        return conversation
    return _changed(conversation, lambda one: one | {"role": "system"} if one["role"] == "developer" else one)


def _marked(conversation: Conversation) -> Conversation:
    messages = []
    for number, message in enumerate(conversation.messages):
        mark, content = _MARK.format(number), message.get("content")
        marked = [part | {"text": mark} for part in content] if isinstance(content, list) else mark
        messages.append(message | {"content": marked} if text_of(content) else message)
    return conversation._replace(messages=messages)


def _missing_messages(conversation: Conversation, marked: str) -> list[str]:
    shown = set(map(int, _MARKS.findall(marked)))
    return [
        f"the {message['role']} message {text_of(message['content'])[:20]!r}"
        for number, message in enumerate(conversation.messages)
        if text_of(message.get("content")) and number not in shown
    ][:_MOST_FIELDS]


def _unused_fields(tokenizer: Any, conversation: Conversation, text: str) -> list[str]:
    """Those without which the template gives the same text."""
    names = dict.fromkeys(name for one in conversation.messages for name in one if name not in _UNREPORTED)
    unused = [name for name in list(names)[:_MOST_FIELDS] if _is_unused(tokenizer, conversation, name, text)]
    if conversation.tools and _gives(tokenizer, conversation._replace(tools=None), text):
        unused.insert(0, "tools")
    return [f'"{name}"' for name in unused]


def _is_unused(tokenizer: Any, conversation: Conversation, field: str, text: str) -> bool:
    if not any(message.get(field) for message in conversation.messages):
        return False
    without = _changed(conversation, lambda message: {key: message[key] for key in message if key != field})
    return _gives(tokenizer, without, text)


def _gives(tokenizer: Any, conversation: Conversation, text: str) -> bool:
    try:
        return _apply(tokenizer, conversation) == text
    except Exception:  # so it did need that
        return False


def _changed(conversation: Conversation, change: Callable[[Message], Message]) -> Conversation:
    return conversation._replace(messages=[change(message) for message in conversation.messages])


def _apply(tokenizer: Any, conversation: Conversation) -> str:
    options = {"tools": conversation.tools, "add_generation_prompt": conversation.wants_reply}
    return str(tokenizer.apply_chat_template(conversation.messages, tokenize=False, **options))
