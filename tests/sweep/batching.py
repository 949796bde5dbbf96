"""Holds one padded batch against each of its texts' own runs."""

from unittest.mock import patch

import torch

from explorer.records.inputs import Input
from explorer.records.sites import Site
from explorer.runtime import batching
from tests.sweep.building import DECODER_IDS, IDS, eager_output
from tests.sweep.verdicts import TOLERANCE, RanAlone, difference

_LENGTHS = ((11, 7), (23, 3), (7, 5), (17, 2))
_LOGITS = Site("logits")


def compare_batch(model, dtype):
    """Also where the texts run one at a time."""
    hf, has_decoder = model.hf, model.hf.config.is_encoder_decoder
    texts = [Input(IDS[-own:], decoder_ids=DECODER_IDS[:theirs] if has_decoder else None) for own, theirs in _LENGTHS]
    with patch.object(batching, "padded", wraps=batching.padded) as padded:
        found = batching.read(hf, model.task, texts, [_LOGITS])
    for text, values in zip(texts, found, strict=True):
        expected = eager_output(hf, text.decoder_ids, attentions=False, ids=text.ids).logits[0]
        scale, ours = float(expected.nan_to_num(0, 0, 0).abs().max()), values[_LOGITS]
        errors = (ours - expected[: len(text.decoder_ids or text.ids)]).nan_to_num(0, 0, 0).abs() / scale
        # In half precision, rounding can send a token to another expert.
        error = errors.max() if dtype == torch.float32 else errors.amax(-1).median()
        yield difference("a row", error.numpy(), error.numpy() * 0, max(5 * TOLERANCE, 16 * torch.finfo(dtype).eps))
    if padded.call_count >= len(texts):
        raise RanAlone
