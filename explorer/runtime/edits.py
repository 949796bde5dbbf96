"""Zeroes heads' outputs, where they enter their layer's output projection."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

from torch import nn

from explorer.errors import Unavailable


class Switch(NamedTuple):
    path: str
    columns: slice
    layer: int | None
    """Where the module serves several layers, which of them."""


@contextmanager
def switched_off(
    hf: nn.Module, switches: tuple[Switch, ...], current_layer: Callable[[], int | None] | None = None
) -> Iterator[None]:
    if current_layer is None and any(switch.layer is not None for switch in switches):
        raise Unavailable("A model whose layers share their weights can't generate with a head switched off.")

    def zero(switch: Switch, _: nn.Module, args: tuple[Any, ...]) -> tuple[Any, ...] | None:
        if switch.layer is not None and current_layer and current_layer() != switch.layer:
            return None
        heads = args[0].clone()
        heads[..., switch.columns] = 0
        return (heads, *args[1:])

    with ExitStack() as hooks:
        for switch in switches:
            hooks.enter_context(hf.get_submodule(switch.path).register_forward_pre_hook(partial(zero, switch)))
        yield
