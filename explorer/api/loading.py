"""`explorer.load` and `explorer.compare`."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, Unpack

import torch
from transformers import PreTrainedModel

from explorer.analyses.compare.question import AskComparison
from explorer.analyses.compare.results import Comparison
from explorer.api.model import Model
from explorer.api.run import result
from explorer.collector import collector_paused
from explorer.compat.hub_kernels import hub_kernels_refused
from explorer.compat.torch_internals import wrapped_by
from explorer.compat.transformers_internals import built_from
from explorer.errors import ExplorerError
from explorer.inputs.tokenizer import Tokenizer
from explorer.models.anatomy import token_limit
from explorer.models.checkpoint.locate import locate
from explorer.models.checkpoint.settings import quantisation_of
from explorer.models.devices.placement import dtype_name
from explorer.models.loading import Loader
from explorer.models.model import LoadedModel
from explorer.models.quiet import quietly_loading
from explorer.models.special_tokens import compare_special_tokens
from explorer.models.tasks import choose_task, tasks_of
from explorer.models.tree import Quantised
from explorer.records.inputs import ModelSpec, Other
from explorer.records.prompts import PromptOptions, given_of
from explorer.records.report import LoadReport
from explorer.records.status import Progress
from explorer.records.tasks import Task
from explorer.runtime.numerics import default_numerics
from explorer.service.context import Context
from explorer.service.sources import Files, Source


@default_numerics()
def load(
    model: str | PathLike[str] | PreTrainedModel,
    tokenizer: Any = None,
    *,
    device: str = "auto",
    dtype: str | None = None,
    max_memory: str | Mapping[int | str, int | str] | None = None,
    revision: str | None = None,
    base: str | PathLike[str] | None = None,
    random_weights: bool = False,
    trust_remote_code: bool = False,
    task: Task | None = None,
) -> Model:
    """Open a model by name, address or path, or wrap one that is already in memory, with its tokenizer."""
    if not isinstance(model, str | PathLike):
        if tokenizer is None or isinstance(tokenizer, str | PathLike):
            raise ExplorerError("A model in memory needs its loaded tokenizer: explorer.load(model, tokenizer).")
        return Model(_in_memory(model, tokenizer, task))
    if not isinstance(tokenizer, str | PathLike | None):
        raise ExplorerError("A model opened by name takes its tokenizer by name too, or brings its own.")
    spec = ModelSpec(
        name=str(model),
        revision=revision,
        device=str(device),
        dtype=dtype and dtype_name(dtype),
        tokenizer=None if tokenizer is None else str(tokenizer),
        base=None if base is None else str(base),
        random_weights=random_weights,
        trust_remote_code=trust_remote_code,
        task=task,
        max_memory=_spelled(max_memory) if isinstance(max_memory, Mapping) else max_memory,
    )
    with collector_paused():
        return Model(Loader(locate(spec, _ignore), _ignore).load())


@default_numerics()
def compare(
    model: str | PathLike[str] | Model,
    other: str | PathLike[str] | Model,
    text: str | None = None,
    *,
    position: int | None = None,
    top: int = 10,
    truncate: bool = False,
    **options: Unpack[PromptOptions],
) -> Comparison:
    """Two models, and with a text also what they make of it. One given by name is loaded only if it has to run."""
    first = (
        Source(model.loaded, may_be_edited=True)
        if isinstance(model, Model)
        else Files(locate(ModelSpec(str(model)), _ignore), _ignore)
    )
    context = Context(first)
    if isinstance(other, Model):
        spec = other.loaded.checkpoint.spec if other.loaded.checkpoint else ModelSpec("")
        context.kept.other = spec, Source(other.loaded, may_be_edited=True)
    else:
        spec = ModelSpec(str(other))
    given = None if text is None and not options else given_of(text, truncate, **options)
    return result(AskComparison(Other(spec, may_download=True), position, top, given=given), context, Comparison)


def _in_memory(model: Any, tokenizer: Any, task: Task | None) -> LoadedModel:
    # torch.compile and DistributedDataParallel each wrap the model.
    while not isinstance(model, PreTrainedModel) and (inner := wrapped_by(model)) is not None:
        model = inner
    if hasattr(model, "get_base_model"):
        # peft's wrapper. Its adapter lives in the base model's modules, unless it works by adding tokens.
        if model.active_peft_config.is_prompt_learning:
            raise ExplorerError("This adapter adds virtual tokens, which can't be shown. Give its base model.")
        model = model.get_base_model()
    if not isinstance(model, PreTrainedModel):
        raise ExplorerError(f"A {type(model).__name__} isn't a transformers model. Give the one inside it, or a name.")
    ours = Tokenizer(tokenizer, token_limit(model), has_decoder=bool(model.config.is_encoder_decoder))
    generation = model.generation_config.to_diff_dict() if getattr(model, "generation_config", None) else {}
    report = LoadReport(compare_special_tokens(ours, model.config, generation))
    quantised = None
    if scheme := quantisation_of(model.config.to_dict()):
        with quietly_loading("the true shapes"), torch.device("meta"), hub_kernels_refused():
            quantised = Quantised(scheme, built_from(type(model), model.config))
    chosen, own = choose_task(task, type(model), model.config), tasks_of(type(model), model.config)
    return LoadedModel(model, ours, report, chosen, own, generation=generation, quantised=quantised)


def _spelled(shares: Mapping[int | str, int | str]) -> str:
    return ",".join(
        f"{place}={size}B" if isinstance(size, int) else f"{place}={size}" for place, size in shares.items()
    )


def _ignore(_: Progress) -> None:
    return None
