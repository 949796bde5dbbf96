"""A conversation in JSON, as transformers, OpenAI or Anthropic write one, in the form that chat templates read."""

import json
from contextlib import suppress
from typing import Any, NamedTuple

from explorer.errors import ExplorerError
from explorer.records.codec import parse_json

Message = dict[str, Any]

_SHAPE = 'Give one list such as [{"role": "user", "content": "Hello"}], or an object with it under "messages".'
_ROLES = ("system", "developer", "user", "assistant", "tool")
_TEXT_PARTS = ("text", "input_text", "output_text")


class Conversation(NamedTuple):
    messages: list[Message]
    """A `content` is a string, a list of text parts, or absent beside tool calls."""
    tools: list[Any] | None = None
    ignored: tuple[str, ...] = ()
    """The file's other fields, such as a request's `model`."""

    @property
    def wants_reply(self) -> bool:
        return bool(self.messages[-1]["role"] != "assistant")


def parse(text: str) -> Conversation:
    try:
        parsed = parse_json(text)
    except json.JSONDecodeError as error:
        raise ExplorerError(f"The conversation isn't JSON at line {error.lineno}: {error.msg}. {_SHAPE}") from error
    except (RecursionError, ValueError) as error:
        raise ExplorerError(f"The conversation is nested too deeply, or has a huge number. {_SHAPE}") from error
    data = parsed if isinstance(parsed, dict) else {"messages": parsed}
    if not isinstance(given := data.get("messages"), list) or not given:
        raise ExplorerError(f"The conversation has no messages. {_SHAPE}")
    messages = []
    if data.get("system"):
        messages += _messages_from({"role": "system", "content": data["system"]}, 'The "system"')
    for number, message in enumerate(given, start=1):
        messages += _messages_from(message, f"Message {number}")
    if not isinstance(tools := data.get("tools") or [], list):
        raise ExplorerError("The conversation's \"tools\" isn't a list. Give a list of functions' schemas.")
    ignored = tuple(name for name in data if name not in ("messages", "system", "tools"))
    return Conversation(messages, [_tool(tool) for tool in tools] or None, ignored)


def text_of(content: Any) -> str:
    return "\n".join(part["text"] for part in content) if isinstance(content, list) else content or ""


def _messages_from(message: Any, name: str) -> list[Message]:
    """Anthropic's tool results are parts of a user's message, and templates want each as a message of its own."""
    if not (isinstance(message, dict) and "role" in message and message.keys() & {"content", "tool_calls"}):
        raise ExplorerError(f'{name} lacks a "role" or a "content". {_SHAPE}')
    own = {key: value for key, value in message.items() if value is not None}
    if (role := str(message["role"]).strip().lower()) in _ROLES:
        own["role"] = role  # a template compares it letter by letter
    elif not isinstance(message["role"], str):
        raise ExplorerError(f'{name} has a "role" that is no text. {_SHAPE}')
    if not isinstance(own.get("tool_calls", []), list):
        raise ExplorerError(f'{name} has "tool_calls" that aren\'t a list.')
    results, texts = [], []
    for part in own["content"] if isinstance(own.get("content"), list) else ():
        match part:
            case str():
                texts.append({"type": "text", "text": part})
            case {"type": kind, "text": str()} if kind in _TEXT_PARTS:
                texts.append(part | {"type": "text"})
            case {"type": "thinking", "thinking": str(thought)}:
                own["reasoning_content"] = thought
            case {"type": "tool_use", "name": function}:
                call = {"name": function, "arguments": part.get("input", {})}
                own["tool_calls"] = [
                    *own.get("tool_calls", []),
                    {"id": part.get("id"), "type": "function", "function": call},
                ]
            case {"type": "tool_result"}:
                result = {"role": "tool", "tool_call_id": part.get("tool_use_id"), "content": part.get("content", "")}
                results += _messages_from(result | {"is_error": part.get("is_error") or None}, name)
            case {"type": kind} if kind in _TEXT_PARTS:
                raise ExplorerError(f'{name} has a text part without a "text".')
            case _:
                kind = part.get("type") if isinstance(part, dict) else type(part).__name__
                raise ExplorerError(
                    f"{name} has a part of type {str(kind)[:40]!r}, and only text can be run. Remove it."
                )
    if isinstance(own.get("content"), list):
        own["content"] = [part for part in texts if part["text"]] or ""
    elif isinstance(own.get("content"), bool | int | float | dict):
        own["content"] = _as_json(own["content"], name, own["role"])
    elif "tool_calls" not in own:
        own.setdefault("content", "")
    return [*results, own] if texts or not results else results


def _as_json(content: Any, name: str, role: Any) -> str:
    """A tool's result is often data. A template would print it as Python's repr."""
    if role in ("tool", "ipython", "function") or not isinstance(content, dict):
        return json.dumps(content, ensure_ascii=False)
    raise ExplorerError(f'{name} has an object as its "content". Give a text, or a list of parts.')


def _tool(tool: Any) -> Any:
    match tool:
        case {"name": name, "input_schema": schema}:
            described = {"description": tool["description"]} if "description" in tool else {}
            return {"type": "function", "function": {"name": name, **described, "parameters": schema}}
    return tool


def with_parsed_arguments(message: Message) -> Message:
    """OpenAI gives a call's arguments as a string of JSON, which most templates would quote a second time."""
    calls = []
    for call in message.get("tool_calls", ()):
        match call:
            case {"function": {"arguments": str(arguments)} as function}:
                with suppress(ValueError, RecursionError):
                    call = call | {"function": function | {"arguments": parse_json(arguments)}}
        calls.append(call)
    return message | {"tool_calls": calls} if calls else message
