"""Gives commands the same arguments and options for a model and for sampling, and a question's own."""

import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer

from explorer.cli import options as o
from explorer.cli.text_input import read_file
from explorer.errors import check_number
from explorer.records.inputs import ModelSpec, Sampling, sampling_of
from explorer.records.max_memory import max_memory_in
from explorer.records.options import File, OptionField

Command = Callable[..., None]


def spec_from(
    model: o.Model,
    *,
    device: o.Device = "auto",
    dtype: o.Dtype = None,
    max_memory: o.MaxMemory = None,
    revision: o.Revision = None,
    tokenizer: o.Tokenizer = None,
    base: o.Base = None,
    random_weights: o.RandomWeights = False,
    trust_remote_code: o.TrustRemoteCode = False,
    task: o.Task = None,
) -> ModelSpec:
    max_memory_in(max_memory)
    return ModelSpec(
        model, revision, device, dtype, tokenizer, base, random_weights, trust_remote_code, task, max_memory
    )


def other_from(other: o.Other) -> str:
    return other


def sampling_from(
    *, temperature: o.Temperature = None, top_k: o.TopK = None, top_p: o.TopP = None, seed: o.Seed = 0
) -> Sampling:
    return sampling_of(temperature, top_k, top_p, seed)


def maker_of(fields: Iterable[OptionField], **completions: Callable[[str], list[str]]) -> Callable[..., dict[str, Any]]:
    """A function with these options as its parameters. It returns those that were given."""
    by_name = {field.name: field for field in fields}

    def given_options(**values: Any) -> dict[str, Any]:
        given = {name: value for name, value in values.items() if value is not None}
        return {
            name: read_file(value) if isinstance(value, Path) else by_name[name].parsed(value)
            for name, value in given.items()
            if value != by_name[name].default
        }

    parameters = [_parameter(field, completions.get(name)) for name, field in by_name.items()]
    vars(given_options)["__signature__"] = inspect.Signature(parameters)
    return given_options


def _parameter(field: OptionField, complete: Callable[[str], list[str]] | None) -> inspect.Parameter:
    kind, default, option = field.type, field.default, field.option
    if get_origin(kind) is tuple:
        kind, default = list[str] | None, None
    elif option.is_token:
        kind = str | None
    elif kind == File | None:
        kind = Path | None
    described = typer.Option(
        f"--{field.name.replace('_', '-')}",
        help=option.help,
        metavar=option.metavar,
        min=option.minimum,
        show_default=bool(default),
        rich_help_panel=option.group,
        autocompletion=complete,
    )
    annotation = Annotated[kind, described]  # type: ignore[valid-type]
    return inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def made_by(*, optional_model: bool = False, **makers: Callable[..., Any]) -> Callable[[Command], Command]:
    """Each named parameter of the command is made by a function, and Typer sees that function's parameters instead."""

    def decorate(command: Command) -> Command:
        taken = {name: inspect.signature(maker).parameters for name, maker in makers.items()}
        own = [
            p.replace(kind=p.KEYWORD_ONLY)
            for p in inspect.signature(command).parameters.values()
            if p.name not in makers and p.kind != p.VAR_KEYWORD
        ]
        shared = [parameter for parameters in taken.values() for parameter in parameters.values()]
        shared = [
            p.replace(default="", annotation=o.ModelOrCommand) if optional_model and p.name == "model" else p
            for p in shared
        ]
        parameters = sorted([*shared, *own], key=lambda parameter: parameter.kind)

        def wrapper(**arguments: Any) -> None:
            for name, value in arguments.items():
                check_number(f"--{name.replace('_', '-')}", value)
            made = {name: makers[name](**{key: arguments.pop(key) for key in keys}) for name, keys in taken.items()}
            command(**made, **arguments)

        vars(wrapper)["__signature__"] = inspect.Signature(parameters)
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        wrapper.__name__, wrapper.__doc__ = command.__name__, command.__doc__
        return wrapper

    return decorate
