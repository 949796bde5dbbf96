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

from explorer.errors import ExplorerError
from explorer.models.anatomy import coarsest_dtype, takes
from explorer.records.inputs import RunId
from explorer.records.tasks import Task
from explorer.runtime.attention.call import MASKING
from explorer.runtime.decoding import first_ids
from explorer.runtime.forward import Batch
from explorer.runtime.hooks import tensors_in
from explorer.runtime.memory_estimate import check_room
from explorer.runtime.model_inputs import check_runnable, inputs_of

_CHECKED_TOKENS = 16
_ROUNDING = 2e-5
"""In float32, the mean difference between two ways to compute the same logits, as a share of their mean size."""
_SHIFTED = (
    "Without position_ids, this model counts padding as positions, so these results aren't those of the text alone."
)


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
    checked = torch.linspace(0, len(kept) - 1, _CHECKED_TOKENS).long().unique().tolist()
    padded_inputs = inputs_of(hf, whole, decoder_ids, mask=row.attention_mask)
    expected = _output(hf, task, padded_inputs, [kept[at] for at in checked])
    size = float(expected.abs().mean())

    def error_of(one: RunId) -> float:
        return float((_output(hf, task, inputs_of(hf, one, decoder_ids), checked) - expected).abs().mean())

    as_given = numbered if row.position_ids else plain
    best, error, notes = as_given, error_of(as_given), tuple[str, ...]()
    could_be_shifted = not row.position_ids and kept[-1] >= len(kept) and takes(hf, "position_ids")
    # Where positions don't matter, as rotary ones mostly don't, both errors are rounding and about alike.
    if could_be_shifted and error > _ROUNDING * size and (shifted := error_of(numbered)) < error / 2:
        best, error, notes = numbered, shifted, (_SHIFTED,)
    if error <= size * max(_ROUNDING, 4 * torch.finfo(coarsest_dtype(hf)).eps):
        return best, notes
    note = (
        f"{type(hf).__name__}'s result depends on its padding, and these are the results without it. "
        "They differ from what it gave for the padded row."
    )
    return as_given, (note,)


def _output(hf: PreTrainedModel, task: Task | None, inputs: dict[str, Any], positions: list[int]) -> Tensor:
    """The logits at the positions, or without a head the last block's output there. Masked logits count as zero."""
    latest: list[Any] = []

    def keep(_: nn.Module, run_block: Callable[[], Any]) -> Any:
        latest[:] = [run_block()]
        return latest[0]

    positions = [0] if hf.config.is_encoder_decoder else positions
    values = Batch(hf, task, inputs).forward(positions, each_block=keep)
    if latest and not values.numel():
        stream = next(tensors_in(latest[0]))
        values = stream.reshape(-1, stream.shape[-1])[positions].float().cpu()
    return values.masked_fill(values <= MASKING, 0).nan_to_num(0, 0, 0)
