"""Gives commands the same arguments and options for a model, for sampling and for their results."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from explorer.cli import options as o
from explorer.errors import check_number
from explorer.records.inputs import ModelSpec, Sampling, sampling_of
from explorer.records.max_memory import max_memory_in

if TYPE_CHECKING:
    from explorer.cli.delivery import Delivery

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


def delivery_from(
    *, json: o.Json = False, output: o.OutputFile = None, force: o.Force = False, each_line: o.EachLine = False
) -> "Delivery":
    from explorer.cli.delivery import Delivery

    return Delivery(json, output, force, each_line)


def made_by(*, optional_model: bool = False, **makers: Callable[..., Any]) -> Callable[[Command], Command]:
    """Each named parameter of the command is made by a function, and Typer sees that function's parameters instead."""

    def decorate(command: Command) -> Command:
        taken = {name: inspect.signature(maker).parameters for name, maker in makers.items()}
        own = [
            p.replace(kind=p.KEYWORD_ONLY)
            for p in inspect.signature(command).parameters.values()
            if p.name not in makers
        ]
        shared = [parameter for parameters in taken.values() for parameter in parameters.values()]
        shared = [
            p.replace(default="", annotation=o.ModelOrCommand) if optional_model and p.name == "model" else p
            for p in shared
        ]
        parameters = sorted([*own, *shared], key=lambda parameter: parameter.kind)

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
