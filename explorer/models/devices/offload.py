"""Reaches the weights that accelerate has offloaded. Outside their block's forward, those have no values."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import torch
from accelerate.utils import has_offloaded_params
from torch import Tensor, nn
from transformers.integrations.accelerate import expand_device_map

from explorer.compat.accelerate_internals import hook_of, inside_hook
from explorer.compat.torch_internals import base_of, parameter_slots
from explorer.errors import gigabytes
from explorer.models.devices.placement import name_of

Fetch = Callable[[], Tensor]

_fetches: WeakKeyDictionary[nn.Module, dict[str, Fetch]] = WeakKeyDictionary()


def take_note_of(hf: nn.Module) -> None:
    """The hook that has a module's weights is on one above it, which that module doesn't know."""
    for hooked in _hooked(hf):
        for path, module in hooked.named_modules() if hook_of(hooked).place_submodules else [("", hooked)]:
            _fetches[module] = {
                name: partial(_fetch, hook_of(hooked), f"{path}.{name}".lstrip("."), parameter.dtype)
                for name, parameter in module.named_parameters(recurse=False)
            }


def places_of(hf: nn.Module) -> dict[str, str]:
    """Where each parameter is kept, by name. Empty until the weights have loaded."""
    parameters = dict(hf.named_parameters(remove_duplicate=False))
    away = [name for name, parameter in parameters.items() if parameter.is_meta]
    mapped = expand_device_map(vars(hf)["hf_device_map"], away) if away and "hf_device_map" in vars(hf) else {}
    held = {name: str(parameter.device) for name, parameter in parameters.items() if not parameter.is_meta}
    return held | {name: name_of(place) for name, place in mapped.items()}


def notes_on(hf: nn.Module) -> tuple[str, ...]:
    places = places_of(hf)
    away = [(places.get(name), tensor.nbytes) for name, tensor in hf.named_parameters() if tensor.is_meta]
    return tuple(
        f"{gigabytes(size)} of the weights stay {where} and are fetched for each pass, which is slow."
        for place, where in (("cpu", "in CPU memory"), ("disk", "on disk"))
        if (size := sum(size for kept, size in away if kept == place))
    )


def values_of(root: nn.Module, name: str) -> Tensor:
    """A parameter's, wherever they are kept."""
    owner, _, attribute = name.rpartition(".")
    module = root.get_submodule(owner)
    values: Tensor = getattr(module, attribute).detach()
    return _fetches[module][attribute]() if values.is_meta and module in _fetches else values


@contextmanager
def at_hand(*modules: nn.Module) -> Iterator[None]:
    """With these modules' own parameters in memory."""
    with ExitStack() as stack:
        for module in modules:
            held = parameter_slots(module)
            for name, fetch in _fetches.get(module, {}).items():
                if held[name].is_meta:
                    stack.callback(held.__setitem__, name, held[name])
                    held[name] = nn.Parameter(fetch(), requires_grad=False)
        yield


@contextmanager
def for_gradients(hf: nn.Module) -> Iterator[list[Tensor]]:
    """Yields a list of each fetched parameter that wants a gradient, since those are new tensors every time.

    The graph would keep every fetched matrix, which is the whole model. It keeps a way to fetch it again instead.
    """
    wanting: list[Tensor] = []
    present: dict[int, Fetch] = {}

    def forward_of(hooked: nn.Module, forward: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        fetched = [
            (parameter_slots(module)[name], fetch)
            for module in hooked.modules()
            for name, fetch in _fetches.get(module, {}).items()
        ]
        wanting.extend(tensor for tensor, _ in fetched if tensor is not None and tensor.requires_grad)
        present.update((id(tensor), fetch) for tensor, fetch in fetched)
        try:
            return forward(*args, **kwargs)
        finally:
            present.clear()

    def pack(tensor: Tensor) -> Fetch:
        whole = base_of(tensor)
        if (fetch := present.get(id(whole))) is None or not whole.is_contiguous():
            return tensor.detach().detach
        return partial(_view, fetch, tensor.shape, tensor.stride(), tensor.storage_offset() - whole.storage_offset())

    with ExitStack() as stack:
        if hooked := _hooked(hf):
            stack.enter_context(torch.autograd.graph.saved_tensors_hooks(pack, lambda fetch: fetch()))
        for module in hooked:
            stack.enter_context(inside_hook(module, partial(forward_of, module)))
        yield wanting


def _hooked(hf: nn.Module) -> list[Any]:
    return [module for module in hf.modules() if hook_of(module) and has_offloaded_params(module)]


def _fetch(hook: Any, name: str, dtype: torch.dtype) -> Tensor:
    values: Tensor = hook.weights_map[name].detach().to(hook.execution_device, dtype)
    return values.contiguous()


def _view(fetch: Fetch, shape: torch.Size, strides: tuple[int, ...], offset: Any) -> Tensor:
    whole = fetch()
    return whole.as_strided(shape, strides, whole.storage_offset() + offset)
