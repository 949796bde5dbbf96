"""Refuses a text that can't fit, before the model runs out of memory on it."""

import math
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary
from transformers import PreTrainedModel

from explorer.errors import Unavailable, gigabytes
from explorer.models import anatomy
from explorer.models.devices import memory
from explorer.records.inputs import RunId
from explorer.records.tasks import Task
from explorer.runtime import decoding
from explorer.runtime.attention.reformer import is_reformer_attention
from explorer.runtime.capture import Capture
from explorer.runtime.model_inputs import token_table

# A prime that no width is a multiple of, so a tensor with a multiple of its square grows with the length squared.
_TRIAL_TOKENS = 37
# For what an operation holds only while it runs, and for running a layer again.
_MARGIN = 2
# For each token: a layer's query, key, value and output, and what the layer that is running holds.
_KEPT_VECTORS, _PASSING_VECTORS = 4, 24


def check_room(hf: PreTrainedModel, task: Task | None, run: RunId) -> None:
    tokens, free = (
        max(len(run.ids), len(run.decoder_ids or run.target_ids or ())),
        memory.free_memory(memory.input_device(hf)),
    )
    layers, heads = anatomy.layers_and_heads(hf)
    _check_room_for_vectors(hf, tokens, layers or 0, free)
    most_per_pair = (heads or 128) * ((layers or 128) + 8) * 16
    if tokens <= _TRIAL_TOKENS or most_per_pair * tokens**2 <= free or _is_sparse_when_long(hf):
        return
    per_pair = _bytes_per_pair(hf, task, run)
    if per_pair * tokens**2 > free:
        raise Unavailable(
            f"{type(hf).__name__} holds whole attention matrices as it runs. For {tokens:,} tokens that needs up to "
            f"{gigabytes(per_pair * tokens**2)}, and {gigabytes(free)} is free, so it wasn't run. "
            f"About {math.isqrt(free // per_pair):,} tokens would fit."
        )


def bytes_in_a_batch(tokens: int, width: int, heads: int, logits_per_token: int = 0) -> int:
    """For each of its rows: one layer's activations and whole matrices, and any logits."""
    return 4 * tokens * (32 * width + 3 * heads * tokens + 2 * logits_per_token)


def _check_room_for_vectors(hf: PreTrainedModel, tokens: int, layers: int, free: int) -> None:
    """A GPU says when it is full. On the CPU, the system would kill the process instead."""
    width = getattr(memory.input_device(hf).type == "cpu" and token_table(hf), "embedding_dim", 0)
    per_token = (_KEPT_VECTORS * layers + _PASSING_VECTORS) * width * hf.dtype.itemsize
    if per_token * tokens > free and tokens > _TRIAL_TOKENS:
        raise Unavailable(
            f"A run of {tokens:,} tokens needs about {gigabytes(per_token * tokens)}, and {gigabytes(free)} is free, "
            f"so it wasn't run. About {free // per_token:,} tokens would fit."
        )


def _is_sparse_when_long(hf: PreTrainedModel) -> bool:
    """Reformer and BigBird attend plainly to a text as short as the trial's."""
    return any(is_reformer_attention(m) or vars(m).get("attention_type") == "block_sparse" for m in hf.modules())


def _bytes_per_pair(hf: PreTrainedModel, task: Task | None, run: RunId) -> int:
    """Measured on a few tokens. Only the longer of an encoder-decoder's texts counts."""
    decoder_is_longer = len(run.decoder_ids or run.target_ids or ()) > len(run.ids)
    trial = RunId(run.ids[-1:] if decoder_is_longer else run.ids[-_TRIAL_TOKENS:])
    first = decoding.first_ids(hf, trial)
    with _Squares() as squares:
        kept = Capture(hf, task, trial, first[:1] * _TRIAL_TOKENS if first and decoder_is_longer else first)
    # The pass with the decoder's text comes on top of what the first one keeps.
    twice: int = squares.now() if kept.hf.config.is_encoder_decoder else 0
    return int((_MARGIN * squares.peak + twice) / _TRIAL_TOKENS**2)


class _Squares(TorchFunctionMode):
    """The bytes in live tensors of tokens against tokens."""

    def __init__(self) -> None:
        super().__init__()
        self.peak: int = 0
        self._storages = WeakIdKeyDictionary()

    def now(self) -> int:
        return sum(self._storages.values())

    def __torch_function__(self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if type(result) is Tensor and (storage := result.untyped_storage()).nbytes() % _TRIAL_TOKENS**2 == 0:
            self._storages[storage] = storage.nbytes()
            self.peak = max(self.peak, self.now())
        return result
