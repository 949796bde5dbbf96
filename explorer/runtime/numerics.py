"""Keeps the caller's TF32, autocast, inference mode and default dtype out of our numbers."""

import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import torch

T = TypeVar("T", bound=type)

_AUTOCAST_DEVICES = ("cpu", "cuda", "mps", "xpu")

_counting = threading.Lock()
_callers = 0
_process_settings = ExitStack()


@contextmanager
def default_numerics() -> Iterator[None]:
    """Inside, float32 arithmetic is really float32, and a tensor that we make can have a gradient."""
    with ExitStack() as stack:
        stack.enter_context(_exact_float32())
        if torch.is_inference_mode_enabled():
            stack.enter_context(torch.inference_mode(False))
            stack.enter_context(torch.no_grad())  # leaving inference mode switches gradients on
        for device in filter(torch.is_autocast_enabled, _AUTOCAST_DEVICES):
            stack.enter_context(torch.autocast(device, enabled=False))
        yield


def with_default_numerics(cls: T) -> T:
    """For a class of the Python API: its constructor and every public method."""
    for name, method in list(vars(cls).items()):
        if inspect.isfunction(method) and (name == "__init__" or not name.startswith("_")):
            setattr(cls, name, default_numerics()(method))
    return cls


def switch_tf32_off() -> None:
    """NVIDIA's containers start with it on, and cuDNN's convolutions always do."""
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False
    for backend in _backends():
        backend.fp32_precision = "ieee"


@contextmanager
def _exact_float32() -> Iterator[None]:
    """These settings hold for all threads, so the last caller to leave puts them back."""
    global _callers
    with _counting:
        if not _callers:
            _remember(_process_settings)
            switch_tf32_off()
            torch.set_default_dtype(torch.float32)
        _callers += 1
    try:
        yield
    finally:
        with _counting:
            _callers -= 1
            if not _callers:
                _process_settings.close()


def _remember(undo: ExitStack) -> None:
    backends: Any = torch.backends
    undo.callback(torch.set_default_dtype, torch.get_default_dtype())
    for backend in _backends():
        is_inherited = backend.fp32_precision == backends.fp32_precision
        undo.callback(setattr, backend, "fp32_precision", "none" if is_inherited else backend.fp32_precision)
    # torch's older switches can't be read once the newer ones disagree with them, and then have their defaults.
    undo.callback(torch.set_float32_matmul_precision, _read(torch.get_float32_matmul_precision, "highest"))
    undo.callback(setattr, backends.cudnn, "allow_tf32", _read(lambda: backends.cudnn.allow_tf32, True))


def _read(setting: Callable[[], Any], default: object) -> Any:
    try:
        return setting()
    except RuntimeError:
        return default


def _backends() -> tuple[Any, ...]:
    """Those with a precision of their own, which came with torch 2.9."""
    backends: Any = torch.backends
    if not hasattr(backends, "fp32_precision"):
        return ()
    return backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn, backends.mkldnn.matmul, backends.mkldnn.conv
