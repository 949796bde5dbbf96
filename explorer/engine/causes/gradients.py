"""What direct effects and saliency share: one pass that keeps a gradient, and leaves none behind."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from explorer.engine import anatomy
from explorer.engine.attention.interface_call import InterfaceCall
from explorer.engine.capture import Capture
from explorer.engine.devices import memory, offload
from explorer.errors import Unavailable, check_memory, gigabytes, summarise

# Of a layer's width, for each token.
_KEPT_VECTORS = 40


@contextmanager
def gradients_only_for(
    capture: Capture, is_wanted: Callable[[str, Tensor], bool]
) -> Iterator[Callable[[], list[Tensor]]]:
    """No other parameter's is computed, or kept for. What it yields gives the wanted tensors, after the pass."""

    def tensors() -> dict[str, Tensor]:
        return dict((*capture.hf.named_parameters(), *capture.hf.named_buffers()))

    before = {name: tensor.requires_grad for name, tensor in tensors().items()}
    try:
        for name, tensor in tensors().items():
            tensor.requires_grad = is_wanted(name, tensor)
        in_memory = [tensor for tensor in tensors().values() if tensor.requires_grad and not tensor.is_meta]
        with torch.enable_grad(), offload.for_gradients(capture.hf) as fetched:
            yield lambda: [*in_memory, *fetched]
    finally:
        # By name, because an offloaded parameter is another object after each pass.
        for name, tensor in tensors().items():
            tensor.requires_grad = before.get(name, False)


def gradients_of(value: Tensor, leaves: Sequence[Tensor], name: str) -> list[Tensor]:
    """Zero for a leaf that the value doesn't depend on."""
    try:
        return list(torch.autograd.grad(value.sum(), leaves, materialize_grads=True))
    except (RuntimeError, AssertionError) as error:
        check_memory(error)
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
        memory.free_memory(memory.input_device(capture.hf)),
    )
    if needed > free:
        raise Unavailable(
            f"A gradient through {tokens:,} tokens needs about {gigabytes(needed)}, "
            f"and {gigabytes(free)} is free. Shorten the text."
        )
