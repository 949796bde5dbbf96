"""`explorer.load`."""

from os import PathLike
from typing import Any

from transformers import PreTrainedModel

from explorer.checkpoint.locate import locate
from explorer.collector import collector_paused
from explorer.engine.anatomy import token_limit
from explorer.engine.loading import Loader
from explorer.engine.model import Model
from explorer.errors import ExplorerError
from explorer.records.questions import ModelSpec
from explorer.records.status import Progress
from explorer.tokenizing.reader import Reader


def load(
    model: str | PathLike[str] | PreTrainedModel,
    tokenizer: Any = None,
    *,
    device: str = "cpu",
    dtype: str | None = None,
    revision: str | None = None,
) -> Model:
    """Open a model by hub name or folder, or wrap one that is already in memory, with its tokenizer."""
    if not isinstance(model, str | PathLike):
        if tokenizer is None:
            raise ExplorerError("A model in memory needs its tokenizer: explorer.load(model, tokenizer).")
        return Model(model, Reader(tokenizer, token_limit(model)))
    if tokenizer is not None:
        raise ExplorerError("A model opened by name brings its own tokenizer. Leave out the second argument.")
    spec = ModelSpec(str(model), revision, str(device), dtype and str(dtype).removeprefix("torch."))
    with collector_paused():
        return Loader(locate(spec, _ignore), _ignore).load()


def _ignore(_: Progress) -> None:
    return None
