"""A model's modules by name, and its config."""

from typing import Any

from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel

from explorer.errors import ExplorerError
from explorer.models.checkpoint.settings import listed
from explorer.models.quiet import quietly_loading
from explorer.records.model import Settings


def module_at(hf: PreTrainedModel, path: str) -> nn.Module:
    try:
        return hf.get_submodule(path)
    except AttributeError as error:
        raise ExplorerError(f"This model has no module {path!r}. Its tree lists their names.") from error


def settings_of(config: PreTrainedConfig, generation: dict[str, Any]) -> Settings:
    try:
        with quietly_loading("the defaults"):
            defaults = type(config)().to_dict()
    except ExplorerError:
        note = f"{type(config).__name__} has no defaults to compare with."
        return Settings(listed(config.to_dict(), None), listed(generation, None), notes=(note,))
    return Settings(listed(config.to_dict(), defaults), listed(generation, None))
