"""Temporary changes to a model and to transformers. Each is undone when its block ends."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, PreTrainedModel
from transformers.activations import FastGELUActivation, NewGELUActivation

from explorer.compat.accelerate_internals import without_mixed_precision
from explorer.compat.torch_internals import Function
from explorer.compat.transformers_internals import readable_attention
from explorer.errors import ExplorerError
from explorer.models import mapped
from explorer.models.devices import memory
from explorer.runtime import turn, windows
from explorer.runtime.kernels.linear import quickest_linear
from explorer.runtime.numerics import default_numerics

_TANH_GELUS = (NewGELUActivation, FastGELUActivation)


@contextmanager
def step(hf: PreTrainedModel) -> Iterator[None]:
    """Eval mode, no gradients, the quickest kernels, and an attention implementation whose masks we can read."""
    with (
        evaluating(hf),
        memory.on_its_device(hf),
        mapped.unchanged(hf),
        without_mixed_precision(hf),
        readable_attention(hf),
        turn.process_wide(_checked_lookups),
        turn.process_wide(windows.lazy_masks),
        turn.process_wide(quickest_linear),
        around_forward(list(filter(_is_tanh_gelu, hf.modules())), _fused_gelu),
    ):
        yield


@contextmanager
def _checked_lookups() -> Iterator[None]:
    """For the indices that a model makes itself, such as positions. On a GPU, a wrong one would end the process."""
    original = nn.functional.embedding

    def embedding(input: Tensor, weight: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if input.numel() and not input.is_meta:
            for index in torch.stack(input.aminmax()).tolist():
                if not 0 <= index < len(weight):
                    raise ExplorerError(
                        f"The model looks up row {index:,} of an embedding table that has {len(weight):,}. "
                        "The text may be longer than it takes, or the tokenizer another model's."
                    )
        return original(input, weight, *args, **kwargs)

    nn.functional.embedding = embedding
    try:
        yield
    finally:
        nn.functional.embedding = original


@contextmanager
def evaluating(root: nn.Module) -> Iterator[None]:
    with turn.taken(), default_numerics(), torch.no_grad():
        training = [module for module in root.modules() if module.training]
        try:
            for module in training:
                module.training = False
            yield
        finally:
            for module in training:
                module.training = True


@contextmanager
def settings_kept(hf: nn.Module) -> Iterator[None]:
    """Some models change a setting for good to suit a text, and the next text's result would depend on that."""
    modules: list[Any] = list(hf.modules())
    unhashed = [module for module in modules if vars(module).get("num_buckets", 0) is None]  # Reformer
    sparse = [module for module in modules if vars(module).get("attention_type") == "block_sparse"]  # BigBird
    try:
        yield
    finally:
        for module in unhashed:
            module.num_buckets = module.config.num_buckets = None
        for module in sparse:
            if module.attention_type != "block_sparse":
                module.set_attention_type("block_sparse")


@contextmanager
def around_forward(modules: list[nn.Module], wrapper: Function) -> Iterator[None]:
    """Calls `wrapper(forward, *args, **kwargs)` in place of each module's `forward`."""
    # accelerate sets `forward` on the instance, and that one must come back.
    own = [module.__dict__.get("forward") for module in modules]
    try:
        for module in modules:
            module.forward = partial(wrapper, module.forward)
        yield
    finally:
        for module, forward in zip(modules, own, strict=True):
            module.__dict__.pop("forward", None)
            if forward is not None:
                module.forward = forward


def around_attention(wrapper: Function) -> AbstractContextManager[None]:
    """Calls `wrapper(chosen, eager, *args, **kwargs)` in place of each attention function on this thread.

    `chosen` is the function that the model was about to use, and `eager` is that model's own plain one.
    """
    return turn.process_wide(partial(_around_attention, wrapper))


@contextmanager
def _around_attention(wrapper: Function) -> Iterator[None]:
    original, thread = AttentionInterface.get_interface, threading.get_ident()

    def get_interface(self: AttentionInterface, attn_implementation: str, default: Function) -> Function:
        chosen = original(self, attn_implementation, default)
        return partial(wrapper, chosen, default) if threading.get_ident() == thread else chosen

    AttentionInterface.get_interface = get_interface  # type: ignore[method-assign]
    try:
        yield
    finally:
        AttentionInterface.get_interface = original  # type: ignore[method-assign]


def _is_tanh_gelu(module: nn.Module) -> bool:
    """And the user hasn't given it another `forward`."""
    return type(module) in _TANH_GELUS and "forward" not in vars(module)


def _fused_gelu(forward: Function, values: Tensor) -> Any:
    """GPT's GELU is written out as eight passes over a large tensor. In half precision, each rounds, so they stay."""
    return nn.functional.gelu(values, approximate="tanh") if values.dtype == torch.float32 else forward(values)
