"""The comparisons in half precision. Two ways to compute a layer round differently, so most are with the same model."""

from copy import deepcopy
from unittest.mock import patch

import numpy as np
import torch

import explorer
from explorer.errors import Unavailable
from explorer.runtime import mixed_precision
from tests.support.tiny import run_of
from tests.sweep.attention import heads_in
from tests.sweep.building import IDS
from tests.sweep.verdicts import Mismatch, difference

_AIM = {"position": 3, "target": 7}


def compare_attention(run, expected, has_decoder, dtype):
    """The first head has the eager twin's input. Every other must pass the product's own check."""
    kind = "encoder" if has_decoder else None
    ours = run.attention(run.recorded.attending(kind).shape.first_layer, 0).weights
    theirs = heads_in(getattr(expected, "encoder_attentions" if has_decoder else "attentions"), (len(IDS), len(IDS)))
    yield difference("the first head", ours, theirs[0], 16 * torch.finfo(dtype).eps)
    table = run.heads()
    if any(head.entropy is None for head in table.heads):
        raise Unavailable(table.notes[-1])


def compare_predictions(run, logits, dtype):
    scale = float(logits.nan_to_num(0, 0, 0).abs().max())
    yield difference("the logits", run.logits() / scale, logits.numpy() / scale, 4 * torch.finfo(dtype).eps)


def compare_lens(run, logits, dtype):
    scale = float(logits.nan_to_num(0, 0, 0).abs().max())
    best = np.array([cell.logit for cell in run.lens_grid().cells[-1]])
    yield difference("the lens's last row", best / scale, logits.amax(-1).numpy() / scale, 4 * torch.finfo(dtype).eps)


def compare_causes(model, run, logits, dtype):
    """With the same weights in float32. The median allows for a token that rounding sends to another expert."""
    exact = run_of(explorer.load(deepcopy(model.hf).float(), model.tokenizer), run.id)
    theirs = exact.causes("ablation", **_AIM)
    for small in (0, mixed_precision.SMALL_PARAMETERS):  # as a large model is run, and as a small one
        with patch.object(mixed_precision, "SMALL_PARAMETERS", small):
            ours = run_of(model, run.id).causes("ablation", **_AIM)
        errors = [abs(one.value - other.value) for one, other in zip(ours.effects, theirs.effects, strict=True)]
        allowed = max(4 * torch.finfo(dtype).eps * float(logits.nan_to_num(0, 0, 0).abs().max()), 4 * ours.rounding)
        if not np.median(errors) <= allowed:
            raise Mismatch(f"ablation: off by {np.median(errors):.1e}, where it says {ours.rounding:.1e}")
        yield float(np.median(errors))
