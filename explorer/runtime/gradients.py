"""What direct effects, saliency and estimates share: one pass that keeps a gradient, and leaves none behind."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from explorer.compat.torch_internals import Function
from explorer.errors import Unavailable, check_device, gigabytes, summarise
from explorer.models import anatomy
from explorer.models.devices import memory, offload
from explorer.runtime import overrides, turn
from explorer.runtime.attention.interface_call import InterfaceCall
from explorer.runtime.capture import Capture

# Of a layer's width, for each token.
_KEPT_VECTORS = 40


@contextmanager
def gradients_only_for(
    capture: Capture, is_wanted: Callable[[str, Tensor], bool]
) -> Iterator[Callable[[], list[Tensor]]]:
    """No other parameter's is computed, or kept for. What it yields gives the wanted tensors, after the pass."""

    def tensors() -> dict[str, Tensor]:
        return dict((*capture.hf.named_parameters(), *capture.hf.named_buffers()))

    own = tensors()
    if any(tensor.is_inference() for tensor in own.values()):
        raise Unavailable(
            f"{type(capture.hf).__name__} was made under torch.inference_mode(), so its weights can't take part in a "
            "gradient. Load it outside that, or try ablation."
        )
    before = {name: tensor.requires_grad for name, tensor in own.items()}
    try:
        for name, tensor in own.items():
            tensor.requires_grad = is_wanted(name, tensor)
        in_memory = [tensor for tensor in own.values() if tensor.requires_grad and not tensor.is_meta]
        with (
            turn.uninterrupted(),  # the weights are frozen for all threads
            torch.enable_grad(),
            offload.for_gradients(capture.hf) as fetched,
            _unbroken(capture.hf),
        ):
            yield lambda: [*in_memory, *fetched]
    finally:
        # By name, because an offloaded parameter is another object after each pass.
        for name, tensor in tensors().items():
            tensor.requires_grad = before.get(name, False)


@contextmanager
def _unbroken(hf: nn.Module) -> Iterator[None]:
    """Many quantised kernels have no backward pass. The gradient then skips them, and is wrong without an error."""
    sent: dict[nn.Module, None] = {}
    received: set[nn.Module] = set()

    def note(record: Callable[[nn.Module], None], module: nn.Module, gradient: Tensor | None) -> None:
        if gradient is not None:
            record(module)

    def watched(module: nn.Module, forward: Function, /, *args: Any, **kwargs: Any) -> Any:
        if not (torch.is_grad_enabled() and args and isinstance(args[0], Tensor) and args[0].requires_grad):
            return forward(*args, **kwargs)
        own = args[0].view_as(args[0])  # q, k and v share their input
        own.register_hook(partial(note, received.add, module))
        output = forward(own, *args[1:], **kwargs)
        if isinstance(output, Tensor):
            if not output.requires_grad:
                raise _no_backward(module)
            output.register_hook(partial(note, sent.setdefault, module))
        return output

    with ExitStack() as stack:
        for module in hf.modules():
            if not _is_plain_linear(module) and _is_projection(module):
                stack.enter_context(overrides.around_forward([module], partial(watched, module)))
        yield
    for module in sent:
        if module not in received:
            raise _no_backward(module)


def _is_plain_linear(module: nn.Module) -> bool:
    """torch's own has a backward pass, and watching them all would slow a small model's."""
    return type(module) is nn.Linear and type(module.weight) is nn.Parameter and "forward" not in vars(module)


def _is_projection(module: nn.Module) -> bool:
    """The innermost, since direct effects cut the gradient inside a wrapper on purpose."""
    is_named = any(kind in type(module).__name__ for kind in ("Linear", "Conv1D", "Experts"))
    return (is_named or hasattr(module, "in_features")) and not any(map(_is_projection, module.children()))


def _no_backward(module: nn.Module) -> Unavailable:
    return Unavailable(
        f"This model's {type(module).__name__} has no backward pass, so a gradient through it would be wrong. "
        "Ablation works without one."
    )


def gradients_of(value: Tensor, leaves: Sequence[Tensor], name: str) -> list[Tensor]:
    """Zero for a leaf that the value doesn't depend on."""
    try:
        return list(torch.autograd.grad(value.sum(), leaves, materialize_grads=True))
    except (RuntimeError, AssertionError) as error:
        check_device(error)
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
        len(capture.layers) * tokens * per_token * capture.dtype.itemsize,
        memory.free_memory(memory.input_device(capture.hf)),
    )
    if needed > free:
        raise Unavailable(
            f"A gradient through {tokens:,} tokens needs about {gigabytes(needed)}, "
            f"and {gigabytes(free)} is free. Shorten the text."
        )
