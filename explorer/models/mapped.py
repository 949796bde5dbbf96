"""Weights that are still read from their files. Nothing is computed from them once those are overwritten."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from weakref import WeakKeyDictionary

from torch import nn

from explorer.models.checkpoint.stamps import Stamps
from explorer.models.devices.offload import places_of

_checks: WeakKeyDictionary[nn.Module, Callable[[], None]] = WeakKeyDictionary()


def watch(hf: nn.Module, stamps: Stamps) -> None:
    if places := set(places_of(hf).values()) & {"cpu", "disk"}:
        _checks[hf] = partial(stamps.check_weights, reopened="disk" in places)


def unmap(hf: nn.Module) -> None:
    """Reading a mapped file that has been cut short ends the process."""
    for parameter in hf.parameters():
        if parameter.device.type == "cpu" and type(parameter) is nn.Parameter:
            parameter.data = parameter.data.clone()


@contextmanager
def unchanged(hf: nn.Module) -> Iterator[None]:
    check = _checks.get(hf, lambda: None)
    check()
    yield
    check()
