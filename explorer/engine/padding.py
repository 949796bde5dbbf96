"""Runs a row of a padded batch without its padding, and gets what the model gave for the padded row.

Some models number the positions with the padding (GPT-2, BERT) and some without (RoBERTa, OPT). Both ways are tried,
and the one that matches a pass over the padded row is kept.
"""

from collections.abc import Callable
from typing import Any

import torch
from msgspec.structs import replace
from torch import Tensor, nn
from transformers import PreTrainedModel

from explorer.engine.capture import tensors_in
from explorer.engine.decoding import first_ids
from explorer.engine.inputs import check_runnable, inputs_of, takes
from explorer.engine.mixed_precision import coarsest_dtype
from explorer.engine.passes import Passes
from explorer.engine.room import check_room
from explorer.errors import ExplorerError
from explorer.records.inputs import RunId
from explorer.records.tasks import Task


def without_padding(hf: PreTrainedModel, task: Task | None, run: RunId) -> tuple[RunId, tuple[str, ...]]:
    """The run with the `position_ids` that it needs, and notes on them."""
    if (row := run.padded) is None:
        return run, ()
    if row.position_ids and not takes(hf, "position_ids"):
        raise ExplorerError(f"{type(hf).__name__} takes no position_ids. Leave them out.")
    kept, plain = row.unmasked(range(len(row.input_ids))), replace(run, padded=None)
    numbered = replace(plain, position_ids=row.unmasked(row.position_ids) if row.position_ids else kept)
    if len(kept) == len(row.input_ids):
        return numbered, ()

    whole = RunId(row.input_ids, row.token_type_ids, position_ids=row.position_ids)
    if run.type_ids and not row.token_type_ids:
        given = dict(zip(kept, run.type_ids, strict=True))
        whole = replace(whole, type_ids=tuple(given.get(at, 0) for at in range(len(whole.ids))))
    check_runnable(hf, whole)
    check_room(hf, task, whole)
    decoder_ids = first_ids(hf, plain)
    expected = _output(hf, task, inputs_of(hf, whole, decoder_ids, mask=row.attention_mask), kept[-1])

    def error_of(one: RunId) -> float:
        found = _output(hf, task, inputs_of(hf, one, decoder_ids), len(kept) - 1)
        return float((found - expected).nan_to_num(0, 0, 0).abs().max())

    candidates = [numbered] if row.position_ids else [plain]
    if not row.position_ids and kept[-1] >= len(kept) and takes(hf, "position_ids"):
        candidates.append(numbered)
    errors = [error_of(one) for one in candidates]
    scale = float(expected.nan_to_num(0, 0, 0).abs().max())
    rounding = scale * max(1e-4, 4 * torch.finfo(coarsest_dtype(hf)).eps)
    notes = []
    if min(errors) > rounding:
        notes.append(
            f"{type(hf).__name__}'s result depends on its padding, and these are the results without it. "
            f"The padded row's output differs by up to {min(errors):.2g}."
        )
    elif errors[0] > rounding:
        notes.append(
            f"Without position_ids, this model counts padding as positions, so the text starts at {kept[0]:,} and its "
            "results aren't those of the text alone."
        )
    is_same = errors[0] <= 1e-5 * scale  # as under rotary positions, where only distances count
    return candidates[0 if is_same else errors.index(min(errors))], tuple(notes)


def _output(hf: PreTrainedModel, task: Task | None, inputs: dict[str, Any], position: int) -> Tensor:
    """The logits at one position, or without a head the last block's output there."""
    latest: list[Any] = []

    def keep(_: nn.Module, run_block: Callable[[], Any]) -> Any:
        latest[:] = [run_block()]
        return latest[0]

    position = 0 if hf.config.is_encoder_decoder else position
    logits = Passes(hf, task, inputs, ()).steered([position], keep)
    if logits.numel() or not latest:
        return logits
    stream = next(tensors_in(latest[0]))
    return stream.reshape(-1, stream.shape[-1])[position].float().cpu()
