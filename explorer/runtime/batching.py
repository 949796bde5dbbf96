"""Reads sites for many inputs in one pass."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedModel

from explorer.errors import ExplorerError, Unavailable, checked_position
from explorer.models.anatomy import coarsest_dtype
from explorer.models.devices.memory import input_device
from explorer.records.inputs import Input, RunId
from explorer.records.sites import Edit, Site
from explorer.records.tasks import TEXT_LABELS, Task
from explorer.runtime import decoding
from explorer.runtime.attention.call import MASKING
from explorer.runtime.edits import Lengths, TensorEdit
from explorer.runtime.forward import Batch
from explorer.runtime.hooks import Point, Tap
from explorer.runtime.locations import location_of, placed_edits
from explorer.runtime.model_inputs import check_runnable, inputs_of, token_table
from explorer.runtime.outputs.readout import no_head
from explorer.runtime.padding import without_padding

Values = dict[Site, Tensor]
"""Of one input, on the CPU and without padding: (position, width), or (width,) for a site with a position."""

# As a share of a site's largest value. A padded row's sums are in another order than its own.
_FLOAT32_TOLERANCE = 2e-5


class _AllRead(BaseException):
    """Ends a pass after the last site that it is for."""


def read(
    hf: PreTrainedModel,
    task: Task | None,
    inputs: Sequence[Input] | Mapping[str, Tensor],
    sites: Sequence[Site],
    edits: Sequence[Edit] = (),
) -> list[Values]:
    """The sites' values for each of the texts, or for each row of a processor's tensors, such as `pixel_values`.

    Texts run as one padded batch. Where that isn't what they give alone, as in FNet, they run one at a time.
    """
    if isinstance(inputs, Mapping):
        tensors = {name: tensor.to(input_device(hf)) for name, tensor in inputs.items()}
        if any(not tensor.all() for name, tensor in tensors.items() if name.endswith("attention_mask")):
            raise ExplorerError("Give padded texts one by one, so that their padding can be left out.")
        return _read(Batch(hf, task, tensors, placed_edits(hf, edits, None)), sites, None)
    for input in inputs:
        check_runnable(hf, input)
    texts = [without_padding(hf, task, RunId.of(input, ()))[0] for input in inputs]
    if not texts:
        return []
    placed = placed_edits(hf, edits, texts[0])
    for site, text in product((edit.site for edit in edits), texts):
        checked_position(site.position or 0, len(_decoder_ids(hf, text) if site.in_decoder else text.ids))

    def read_together(some: Sequence[Input]) -> list[Values]:
        return _read(padded(hf, task, some, placed), sites, texts[0])

    if len(texts) > 1 and not any(text.position_ids for text in texts) and not chooses_keys(hf):
        with suppress(ExplorerError):  # a mistake of the user's comes again below
            together = read_together(texts)
            if all(_agree(together[row], read_together([texts[row]])[0], hf) for row in most_padded(hf, texts)):
                return together
    return [values for text in texts for values in read_together([text])]


def chooses_keys(hf: PreTrainedModel) -> bool:
    """Sparse attention's top-k breaks ties differently with padding, in rows that the trial can miss."""
    return any("Indexer" in type(module).__name__ for module in hf.modules())


def _decoder_ids(hf: PreTrainedModel, text: Input) -> tuple[int, ...]:
    if not hf.config.is_encoder_decoder:
        return ()
    given = decoding.given(hf, text)
    return given.ids if given else decoding.first_ids(hf, text) or ()


def most_padded(hf: PreTrainedModel, texts: Sequence[Input]) -> set[int]:
    """In each stack. Of equals the last, since a mistake between rows may spare the first."""
    rows = range(len(texts))[::-1]
    shortest = {min(rows, key=lambda row: len(texts[row].ids))}
    if hf.config.is_encoder_decoder:
        shortest.add(min(rows, key=lambda row: len(_decoder_ids(hf, texts[row]))))
    return shortest


def padded(hf: PreTrainedModel, task: Task | None, texts: Sequence[Input], edits: Sequence[TensorEdit]) -> Batch:
    """On the right, where every model numbers a text's positions as it does without padding."""
    decoder_ids = [_decoder_ids(hf, text) for text in texts]
    rows = [inputs_of(hf, text, ids or None) for text, ids in zip(texts, decoder_ids, strict=True)]
    pad = getattr(hf.config.get_text_config(), "pad_token_id", None) or 0
    if not 0 <= pad < getattr(token_table(hf), "num_embeddings", pad + 1):  # old Llama configs have -1
        pad = 0
    tensors: dict[str, Any] = {name: value for row in rows for name, value in row.items()}
    for name in [name for name, value in tensors.items() if isinstance(value, Tensor)]:
        values = [row.get(name, torch.zeros_like(row["input_ids"]))[0] for row in rows]
        tensors[name] = pad_sequence(values, batch_first=True, padding_value=pad if name.endswith("input_ids") else 0)
    lengths: dict[bool, Sequence[int]] = {False: [len(text.ids) for text in texts]}
    if hf.config.is_encoder_decoder:
        lengths[True] = [len(ids) for ids in decoder_ids]
    return Batch(hf, task, tensors, edits, lengths=lengths)


def _read(batch: Batch, sites: Sequence[Site], sample: Input | None) -> list[Values]:
    lengths, for_logits = batch.lengths(), [site for site in sites if site.part == "logits"]
    locations = {site: location_of(batch.hf, site, sample) for site in sites if site.part != "logits"}
    waiting = {(site, point) for site, location in locations.items() for point in location.points}
    found: dict[Site, list[Tensor]] = {}

    def keep(site: Site, point: Point, values: Tensor) -> None:
        if (site, point) in waiting:
            waiting.remove((site, point))
            rows = _without_padding(site, lengths.by_position(values)[..., locations[site].columns], lengths)
            found[site] = [a + b for a, b in zip(rows, found[site], strict=True)] if site in found else rows
        if not waiting and not for_logits:
            raise _AllRead

    taps = [Tap(point, partial(keep, site, point)) for site, point in waiting]
    with suppress(_AllRead):
        found |= _logits(batch, for_logits, taps)
        batch.check_edits_were_made()
    if waiting:
        raise Unavailable(f"{waiting.pop()[0]} gave no tensor: the model doesn't call it.")
    return [{site: found[site][row] for site in sites} for row in range(lengths.rows)]


def _logits(batch: Batch, sites: Sequence[Site], taps: Sequence[Tap]) -> dict[Site, list[Tensor]]:
    """Runs the pass. Only the positions that are asked for meet the vocabulary's matrix."""
    lengths = batch.lengths()
    counts = lengths.by_stack[max(lengths.by_stack)] if lengths.by_stack else [1] * lengths.rows
    if batch.task in TEXT_LABELS:
        counts = [1] * lengths.rows
    whole = any(site.position is None for site in sites)
    wanted = [[checked_position(site.position or 0, count) for site in sites] for count in counts]
    logits = batch.forward(None if whole else wanted if sites else [], taps)
    if not sites:
        return {}
    if not batch.has_logits:
        raise no_head(batch.hf)
    rows, found = lengths.by_position(logits), {}
    for column, site in enumerate(sites):
        if site.position is None:
            found[site] = [row[:count] for row, count in zip(rows, counts, strict=True)]
        else:
            found[site] = [row[own[column] if whole else column] for row, own in zip(rows, wanted, strict=True)]
    return found


def _without_padding(site: Site, rows: Tensor, lengths: Lengths) -> list[Tensor]:
    lengths.first_position(site, rows)
    counts = lengths.by_stack[site.in_decoder] if lengths.by_stack else [rows.shape[1]] * len(rows)
    if site.position is not None:
        return list(rows[range(len(rows)), [checked_position(site.position, count) for count in counts]].cpu())
    return [row[:count] for row, count in zip(rows.to("cpu", copy=True), counts, strict=True)]


def _agree(together: Values, alone: Values, hf: PreTrainedModel) -> bool:
    return all(is_as_alone(together[site], values, hf) for site, values in alone.items())


def is_as_alone(in_batch: Tensor, alone: Tensor, hf: PreTrainedModel) -> bool:
    share, alone = max(_FLOAT32_TOLERANCE, 4 * torch.finfo(coarsest_dtype(hf)).eps), alone.float()
    largest = float(alone.masked_fill(alone <= MASKING, 0).nan_to_num(0, 0, 0).abs().max())
    return torch.allclose(in_batch.float(), alone, rtol=0, atol=share * largest, equal_nan=True)
