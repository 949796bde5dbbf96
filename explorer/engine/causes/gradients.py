"""What direct effects and saliency share: one pass that keeps a gradient, and leaves none behind."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from explorer.engine import anatomy, placement
from explorer.engine.attention.interface_call import InterfaceCall
from explorer.engine.capture import Capture
from explorer.errors import Unavailable, summarise

# Of a layer's width, for each token.
_KEPT_VECTORS = 40


@contextmanager
def gradients_only_for(capture: Capture, tensors: Iterable[Tensor]) -> Iterator[None]:
    """No other parameter's is computed, or kept for."""
    wanted = {id(tensor): tensor for tensor in tensors}
    before = [(tensor, tensor.requires_grad) for tensor in (*capture.hf.parameters(), *wanted.values())]
    try:
        for tensor, _ in before:
            tensor.requires_grad = id(tensor) in wanted
        with torch.enable_grad():
            yield
    finally:
        for tensor, flag in before:
            tensor.requires_grad = flag


def gradients_of(value: Tensor, leaves: Sequence[Tensor], name: str) -> list[Tensor]:
    """Zero for a leaf that the value doesn't depend on."""
    try:
        return list(torch.autograd.grad(value.sum(), leaves, materialize_grads=True))
    except (RuntimeError, AssertionError) as error:
        raise Unavailable(
            f"{name} gives no gradient outside training. Ablation works without one. ({summarise(error)})"
        ) from error


def check_room_for_gradients(capture: Capture) -> None:
    tokens, (_, heads) = max(capture.length, capture.output_length), anatomy.layers_and_heads(capture.hf)
    fused = all(
        isinstance(call, InterfaceCall) and call.eager.fused for layer in capture.layers for call in layer.calls
    )
    width = capture.layers[0].shape[-1] if capture.layers else 0
    per_token = _KEPT_VECTORS * width + (0 if fused else 3 * (heads or 1) * tokens)
    needed, free = (
        len(capture.layers) * tokens * per_token * capture.hf.dtype.itemsize,
        placement.free_memory(placement.input_device(capture.hf)),
    )
    if needed > free:
        raise Unavailable(
            f"A gradient through {tokens:,} tokens needs about {needed / 1e9:,.1f} GB, "
            f"and {free / 1e9:,.1f} GB is free. Shorten the text."
        )
