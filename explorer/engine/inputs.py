"""What a model is called with, and whether it can take that."""

import inspect
from typing import Any

import torch
from transformers import Cache, PreTrainedModel

from explorer.engine.devices.memory import input_device
from explorer.errors import ExplorerError, Unavailable
from explorer.records.inputs import RunId


def check_takes_text(hf: PreTrainedModel) -> None:
    if hf.main_input_name != "input_ids" and "input_ids" not in inspect.signature(hf.forward).parameters:
        raise Unavailable(
            f"{type(hf).__name__} takes {hf.main_input_name}, not a text, so only the Model view applies to it."
        )


def check_runnable(hf: PreTrainedModel, run: RunId) -> None:
    check_takes_text(hf)
    rows = getattr(token_table(hf), "num_embeddings", None)
    if rows is not None and max(run.ids) >= rows:
        raise ExplorerError(
            f"The tokenizer gives id {max(run.ids)}, and the model has embeddings only up to {rows - 1}. "
            "They don't belong together: name the right one with --tokenizer."
        )


def token_table(hf: PreTrainedModel) -> object:
    try:
        return hf.get_input_embeddings()
    except (NotImplementedError, AttributeError):
        return None


def inputs_of(
    hf: PreTrainedModel, run: RunId, decoder_ids: tuple[int, ...] | None, cache: Cache | None = None
) -> dict[str, Any]:
    """What `model(**tokenizer(text))` would pass, less what this model doesn't take."""
    device = input_device(hf)
    ids = torch.tensor([run.ids], device=device)
    optional: dict[str, Any] = {"attention_mask": torch.ones_like(ids), "use_cache": False}
    if run.type_ids is not None:
        optional["token_type_ids"] = torch.tensor([run.type_ids], device=device)
    if decoder_ids is not None:
        optional["decoder_input_ids"] = torch.tensor([decoder_ids], device=device)
    if cache is not None:
        mask = ids.new_ones(1, cache.get_seq_length() + len(run.ids))
        optional |= {"cache": cache, "use_cache": True, "attention_mask": mask}
    accepted = inspect.signature(hf.forward).parameters
    return {"input_ids": ids, "return_dict": True} | {name: optional[name] for name in optional if name in accepted}
