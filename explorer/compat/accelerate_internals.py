"""Private parts of accelerate. Tested on 1.10 and 1.16."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from torch import nn


def hook_of(module: nn.Module) -> Any:
    """What fetches an offloaded module's weights, or None."""
    return vars(module).get("_hf_hook")


@contextmanager
def inside_hook(module: Any, wrapper: Callable[..., Any]) -> Iterator[None]:
    """Calls `wrapper(forward, *args, **kwargs)` once the hook has fetched the module's weights."""
    original = module._old_forward
    module._old_forward = partial(wrapper, original)
    try:
        yield
    finally:
        module._old_forward = original


@contextmanager
def without_mixed_precision(hf: nn.Module) -> Iterator[None]:
    """accelerate wraps a model that is being trained in autocast, whose rounding none of our checks allows for."""
    own = vars(hf).get("_original_forward")
    wrapped = hf.forward
    try:
        if own:
            hf.forward = own
        yield
    finally:
        if own:
            hf.forward = wrapped
