"""Refuses a text whose attention matrices can't fit, before the model runs out of memory on it."""

import math

import torch
from transformers import PreTrainedModel

from explorer.engine import anatomy, decoding, placement
from explorer.engine.attention.recorder import Written
from explorer.engine.capture import Capture
from explorer.errors import Unavailable
from explorer.records.questions import RunId

# Scores, bias, masked scores and weights are alive at once. DeBERTa, with its two relative terms, has the most.
_COPIES = 6
_TRIAL_TOKENS = 16
_MOST_HEADS = 128


def check_room(hf: PreTrainedModel, run: RunId) -> None:
    tokens, free = max(len(run.ids), len(run.target_ids or ())), placement.free_memory(placement.input_device(hf))
    per_cell = _COPIES * torch.promote_types(hf.dtype, torch.float32).itemsize
    if (anatomy.layers_and_heads(hf)[1] or _MOST_HEADS) * tokens**2 * per_cell <= free:
        return
    per_pair = _square_heads(hf, run) * per_cell
    if per_pair * tokens**2 > free:
        raise Unavailable(
            f"{type(hf).__name__} holds whole attention matrices as it runs. For {tokens:,} tokens that takes up to "
            f"{per_pair * tokens**2 / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free, so it wasn't run. "
            f"About {math.isqrt(free // per_pair):,} tokens would fit."
        )


def _square_heads(hf: PreTrainedModel, run: RunId) -> int:
    """Found by running the text's first few tokens. A mask that all heads share is small beside these."""
    start = (decoding.start_id(hf),) if hf.config.is_encoder_decoder else None
    trial = Capture(hf, RunId(run.ids[:_TRIAL_TOKENS]), start, lambda: True)
    calls = [call for layer in trial.layers for call in layer.calls if call]
    most = max((call.shape[0] if isinstance(call, Written) else call.square_heads for call in calls), default=0)
    return most if most > 1 else 0
