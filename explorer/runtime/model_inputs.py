"""What a model is called with, and whether it can take that."""

import inspect
from typing import Any

import torch
from transformers import Cache, PreTrainedModel

from explorer.errors import ExplorerError
from explorer.models.anatomy import check_takes_text, takes
from explorer.models.devices.memory import input_device
from explorer.records.inputs import Input


def check_runnable(hf: PreTrainedModel, run: Input, decoder_ids: tuple[int, ...] | None = None) -> None:
    """On a GPU, an index past a table isn't an exception, but the end of every later call in the process."""
    check_takes_text(hf)
    _check_ids(run.ids, getattr(token_table(hf), "num_embeddings", None), "The tokenizer gives")
    if hf.config.is_encoder_decoder:
        written = (*(run.target_ids or ()), *(run.decoder_ids or ()), *(decoder_ids or ()))
        _check_ids(written, decoder_vocabulary(hf), "The decoder is given")
    segments = getattr(hf.config, "type_vocab_size", 0)
    if run.type_ids and 0 < segments <= max(run.type_ids) and takes(hf, "token_type_ids"):
        raise ExplorerError(
            f"The tokenizer gives token_type_id {max(run.type_ids)}, and the model has segment embeddings only up to "
            f"{segments - 1}. Leave the second text out, or name the model's own tokenizer with --tokenizer."
        )


def decoder_vocabulary(hf: PreTrainedModel) -> int | None:
    decoder = hf.get_decoder() if hf.config.is_encoder_decoder else hf
    return getattr(token_table(decoder), "num_embeddings", None)


def _check_ids(ids: tuple[int, ...], rows: int | None, source: str) -> None:
    if rows is not None and (wrong := [id for id in ids if not 0 <= id < rows]):
        raise ExplorerError(
            f"{source} id {max(wrong)}, and the model has embeddings only up to {rows - 1}. "
            "If the tokenizer isn't this model's, name the right one with --tokenizer."
        )


def token_table(hf: PreTrainedModel) -> object:
    try:
        return hf.get_input_embeddings()
    except (NotImplementedError, AttributeError):
        return None


def inputs_of(
    hf: PreTrainedModel,
    run: Input,
    decoder_ids: tuple[int, ...] | None,
    cache: Cache | None = None,
    mask: tuple[int, ...] | None = None,
) -> dict[str, Any]:
    """What `model(**tokenizer(text))` would pass, less what this model doesn't take."""
    device = input_device(hf)
    ids = torch.tensor([run.ids], device=device)
    optional: dict[str, Any] = {"attention_mask": torch.ones_like(ids), "use_cache": False}
    if mask:
        optional["attention_mask"] = torch.tensor([mask], device=device)
    if given := run.position_ids:
        further = range(given[-1] + 1, given[-1] + len(run.ids))
        optional["position_ids"] = torch.tensor([(*given, *further)[: len(run.ids)]], device=device)
    if run.type_ids is not None:
        optional["token_type_ids"] = torch.tensor([run.type_ids], device=device)
    if decoder_ids is not None:
        optional["decoder_input_ids"] = torch.tensor([decoder_ids], device=device)
    if cache is not None:
        ones = ids.new_ones(1, cache.get_seq_length() + len(run.ids))
        optional |= {"cache": cache, "use_cache": True, "attention_mask": ones}
    accepted = inspect.signature(hf.forward).parameters
    return {"input_ids": ids, "return_dict": True} | {name: optional[name] for name in optional if name in accepted}
