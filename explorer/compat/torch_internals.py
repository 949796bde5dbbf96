"""Private parts of torch. Tested on 2.6 and 2.13."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

_OMP_PAUSE_SOFT = 1

Function = Callable[..., Any]

COPY_OPERATION = torch.ops.aten._to_copy.default


def map_tensors(function: Callable[[Any], Any], tree: Any, kind: type = Tensor) -> Any:
    """Nested tuples, lists and dicts, with the function applied to each tensor in them."""
    return tree_map_only(kind, function, tree)


def without_function_modes() -> AbstractContextManager[object]:
    disabled: AbstractContextManager[object] = torch._C.DisableTorchFunction()
    return disabled


def tensor_without_values(cls: type, shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Any:
    return Tensor._make_wrapper_subclass(cls, shape, dtype=dtype, device=device)


def base_of(tensor: Tensor) -> Tensor:
    """What a view is a view of."""
    return tensor if tensor._base is None else tensor._base


def wrapped_by(model: object) -> Any:
    """What torch.compile or DistributedDataParallel has wrapped, or None."""
    children = getattr(model, "_modules", {})
    return children.get("_orig_mod", children.get("module"))


@contextmanager
def around_call(module: nn.Module, wrapper: Function) -> Iterator[None]:
    """Calls `wrapper(call, *args, **kwargs)` in place of the module, where `call` runs its hooks and its `forward`."""
    call: Function = module._call_impl  # what torch's `__call__` looks up
    if module._forward_pre_hooks:
        call = partial(_on_copies, call)
    outer, vars(module)["_call_impl"] = vars(module).get("_call_impl"), partial(wrapper, call)
    try:
        yield
    finally:
        del vars(module)["_call_impl"]
        if outer is not None:
            vars(module)["_call_impl"] = outer


def _on_copies(call: Function, /, *args: Any, **kwargs: Any) -> Any:
    """A pre-hook can change its input in place, and that is the output which a run has kept of the layer before."""
    return call(*(one.clone() if isinstance(one, Tensor) and one.ndim == 3 else one for one in args), **kwargs)


def parameter_slots(module: nn.Module) -> dict[str, Any]:
    """Its own parameters by name. Writing here replaces one without any of torch's checks or hooks."""
    return module._parameters


def own_members(module: nn.Module) -> tuple[list[str], dict[str, nn.Module | None]]:
    """The names of its own tensors, and its children. torch's public lists leave out a second name for the same one."""
    return [*module._parameters, *module._buffers], module._modules


def onednn_linear(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Unlike the public route, it takes a transposed weight without copying it. It has no gradient."""
    bias = None if bias is None else bias.contiguous()
    output: Tensor = torch.ops.mkldnn._linear_pointwise.default(input, weight, bias, "none", [], "")
    return output


def state_dicts_of(module: nn.Module) -> tuple[dict[Any, Any], ...]:
    """Where its attributes, children, buffers and forward hooks are."""
    return vars(module), module._modules, module._buffers, module._forward_pre_hooks, module._forward_hooks


def times_changed(tensor: Tensor) -> int:
    """In place."""
    return tensor._version


def has_pre_hooks(module: nn.Module) -> bool:
    return bool(module._forward_pre_hooks)


def end_idle_threads() -> None:
    """Each thread that has run torch keeps its own team. With more threads than cores, OpenMP slows them all."""
    with suppress(AttributeError):  # a torch without OpenMP 5
        ctypes.CDLL(torch._C.__file__).omp_pause_resource_all(_OMP_PAUSE_SOFT)
