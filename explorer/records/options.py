"""Marks a struct's fields as options. Commands, their help, tours, saved places and command lines follow from that."""

import os
from functools import cache
from typing import Annotated, Any, NamedTuple

from msgspec import Struct, structs

from explorer.records.inputs import Choice, choice_of, spelled
from explorer.records.sites import Kind

CURSOR, OUTPUT = "Cursor (counted from zero)", "Output"
VIEW = "View (in the app, Y copies these for where you are)"
GENERATION = "Generation (greedy, unless a temperature, top-k or top-p is given)"


class Option(NamedTuple):
    """As in `top: Annotated[int, Option("How many candidates.")] = 10`, which is `--top`. A tuple can be repeated."""

    help: str
    group: str = OUTPUT
    metavar: str | None = None
    minimum: int | None = None
    is_token: bool = False
    """It is a text, or an id that is written `id:5335`."""
    is_per_model: bool = False
    """It is dropped when the app opens another model."""
    is_path: bool = False
    """It names a file for the model's process to read, and that may be in another folder."""


class OptionField(NamedTuple):
    name: str
    type: Any
    default: Any
    option: Option

    def parsed(self, value: Any) -> Any:
        """From a command line or a TOML file."""
        if isinstance(value, list | tuple):
            return tuple(map(self.parsed, value))
        if self.option.is_path and isinstance(value, str):
            return absolute(value)
        return choice_of(value) if self.option.is_token and isinstance(value, str) else value

    def written(self, value: Any) -> Any:
        """For a command line."""
        if isinstance(value, tuple):
            return tuple(map(self.written, value))
        return spelled(value) if self.option.is_token else value


class File(Struct, frozen=True):
    """An option that names a file. The command reads it, since a server may be in another folder."""

    name: str
    path: str
    content: str

    def __str__(self) -> str:
        return self.path


def absolute(path: str | os.PathLike[str]) -> str:
    return os.path.abspath(os.path.expanduser(path))  # noqa: PTH100, PTH111 - Path's own raises for an unknown user


@cache
def options_of(kind: type[Struct]) -> tuple[OptionField, ...]:
    return tuple(
        OptionField(field.name, field.type.__origin__, field.default, mark)
        for field in structs.fields(kind)
        for mark in getattr(field.type, "__metadata__", ())
        if isinstance(mark, Option)
    )


def changed_options(struct: Struct) -> dict[str, Any]:
    values = ((field, getattr(struct, field.name)) for field in options_of(type(struct)))
    return {field.name: value for field, value in values if value != field.default}


LAYER = Option("The layer. By default the first with attention.", CURSOR)
HEAD = Option("The head in that layer. By default 0.", CURSOR)
Position = Annotated[
    int | None, Option("The token; -1 is the last. By default the first mask, or else the last.", CURSOR)
]
KeyPosition = Annotated[int | None, Option("The token that is looked at.", CURSOR)]
AttentionKind = Annotated[
    Kind | None, Option("In an encoder-decoder: encoder (the default), decoder or cross.", CURSOR, "KIND")
]
Top = Annotated[int, Option("How many candidates.", metavar="K", minimum=1)]
Tracked = Annotated[
    tuple[Choice, ...],
    Option("Also this token's rank and probability. Can be repeated.", metavar="TOKEN", is_token=True),
]
