"""Lets another client use a model in the middle of a pass or a generation, and neither sees anything of the other."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from transformers import PreTrainedModel

from explorer.compat.torch_internals import has_pre_hooks, state_dicts_of, times_changed
from explorer.models.devices.memory import input_device
from explorer.models.seeding import seeded
from explorer.runtime.turn import Turn

Snapshot = list[tuple[dict[Any, Any], dict[Any, Any]]]
"""Dicts, each with a copy."""


def share(turn: Turn, hf: PreTrainedModel) -> None:
    """At the start of a turn, while the model is as the next client must find it."""
    if has_pre_hooks(hf):  # compressed-tensors unpacks the weights in one, which can't be undone
        return
    weights = [(weight, times_changed(weight)) for weight in hf.parameters()]
    turn.set_aside = partial(_set_aside, hf, _snapshot(hf))
    # Nor can RWKV's first pass, which rescales them.
    turn.may_give_way = lambda: all(times_changed(weight) == times for weight, times in weights)


@contextmanager
def _set_aside(hf: PreTrainedModel, untouched: Snapshot) -> Iterator[None]:
    """Our hooks, and what a model keeps between steps: RecurrentGemma's state, or dynamic RoPE's frequencies."""
    own = _snapshot(hf)
    _restore(untouched)
    try:
        with seeded(input_device(hf)):  # which keeps our random state
            yield
    finally:
        _restore(own)


def _snapshot(hf: PreTrainedModel) -> Snapshot:
    modules = list(hf.modules())
    configs = {id(config): vars(config) for module in modules if (config := vars(module).get("config")) is not None}
    dicts = [*configs.values(), *(one for module in modules for one in state_dicts_of(module))]
    return [(one, dict(one)) for one in dicts]


def _restore(snapshot: Snapshot) -> None:
    """No dict is ever emptied, since other threads read a module's attributes."""
    for live, saved in snapshot:
        live.update(saved)
        for key in live.keys() - saved.keys():
            del live[key]
