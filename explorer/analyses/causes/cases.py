"""Many prompts for one question about causes."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from explorer.errors import ExplorerError
from explorer.records.inputs import Choice, choice_of

MOST_CASES = 10_000

_SHAPE = 'Each line is one object, such as {"text": "…", "target": " Mary", "versus": " John", "baseline": "…"}.'


class Case(NamedTuple):
    source: str
    """Where it was given, for a message."""
    text: str
    baseline: str | None
    target: str | int | None
    versus: str | int | None
    number: str | None = None
    """A target or versus that a file gave as a bare number, which could be a text or an id."""


def cases_in(content: str, name: str, defaults: dict[str, str | None]) -> tuple[list[Case], tuple[str, ...]]:
    """From JSON Lines, with notes. The `defaults` stand in for the fields that a line lacks."""
    if content.lstrip().startswith("["):
        raise ExplorerError(f"{name} starts a JSON list, and JSON Lines are needed. {_SHAPE}")
    entries: list[tuple[str, Any]] = []
    for number, line in enumerate(content.split("\n"), start=1):
        try:
            entries += [(f"Line {number} of {name}", json.loads(line))] if line.strip() else []
        except (ValueError, RecursionError) as error:
            raise ExplorerError(
                f"Line {number} of {name} isn't JSON: {getattr(error, 'msg', 'too deep')}. {_SHAPE}"
            ) from error
    for _, entry in entries:
        if isinstance(entry, dict):  # pandas writes what is missing as null
            entry |= {key: value for key, value in defaults.items() if entry.get(key) is None}
    return cases_of(entries, numbers_are_ids=False)


def cases_of(entries: Iterable[tuple[str, Any]], numbers_are_ids: bool = True) -> tuple[list[Case], tuple[str, ...]]:
    cases, unknown = list[Case](), dict[str, None]()
    for source, entry in entries:
        if not isinstance(entry, Mapping) or not isinstance(entry.get("text"), str):
            raise ExplorerError(f'{source} has no "text". {_SHAPE}')
        for key, kinds in (("baseline", [str]), ("target", [str, int]), ("versus", [str, int])):
            if entry.get(key) is not None and type(entry[key]) not in kinds:
                raise ExplorerError(f'{source} has a "{key}" that is no text. {_SHAPE}')
        if len(cases) == MOST_CASES:
            raise ExplorerError(f"There are more than {MOST_CASES:,} prompts, which is the limit. Give fewer.")
        choices = [entry.get("target"), entry.get("versus")]
        numbers = [] if numbers_are_ids else [choice for choice in choices if isinstance(choice, int)]
        target, versus = (None if choice is None else _read(choice, numbers_are_ids) for choice in choices)
        cases.append(
            Case(source, entry["text"], entry.get("baseline"), target, versus, str(numbers[0]) if numbers else None)
        )
        unknown |= dict.fromkeys(str(key) for key in entry if key not in ("text", "baseline", "target", "versus"))
    if not cases:
        raise ExplorerError(f"There are no prompts. {_SHAPE}")
    return cases, (f"These fields of the prompts aren't used: {', '.join(list(unknown)[:8])}.",) if unknown else ()


def _read(given: Choice, numbers_are_ids: bool) -> Choice:
    """A label can be named 5, so a file's number is first looked for among the names."""
    return given if numbers_are_ids and isinstance(given, int) else choice_of(str(given))
