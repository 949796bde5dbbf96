"""Gives every command the same MODEL argument and model options."""

import inspect
from collections.abc import Callable
from typing import Any

from explorer.cli import options as o
from explorer.records.questions import ModelSpec


def _options(
    *,
    device: o.Device = "cpu",
    dtype: o.Dtype = None,
    revision: o.Revision = None,
    tokenizer: o.Tokenizer = None,
    base: o.Base = None,
    random_weights: o.RandomWeights = False,
    trust_remote_code: o.TrustRemoteCode = False,
) -> None:
    """Only its signature is used. Each name is a field of ModelSpec."""


def with_model_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command's first parameter is a ModelSpec; with a default, MODEL is optional. Typer sees its parts instead."""
    spec, *own = inspect.signature(command).parameters.values()
    shared = inspect.signature(_options).parameters
    model = spec.replace(name="model", annotation=o.Model, default=spec.empty if spec.default is spec.empty else "")

    def wrapper(model: str, **arguments: Any) -> None:
        options = {name: arguments.pop(name) for name in shared}
        command(ModelSpec(model, **options), **arguments)

    parameters = [model, *own, *shared.values()]
    vars(wrapper)["__signature__"] = inspect.Signature(parameters)
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    wrapper.__name__, wrapper.__doc__ = command.__name__, command.__doc__
    return wrapper
