"""A loaded model's memory: what it holds, what is left, and giving some back."""

from contextlib import AbstractContextManager, nullcontext

import psutil
import torch
from torch import nn

from explorer.models.devices import container, gpus

_CPU = torch.device("cpu")


def input_device(hf: nn.Module) -> torch.device:
    return next((parameter.device for parameter in hf.parameters() if not parameter.is_meta), _CPU)


def on_its_device(hf: nn.Module) -> AbstractContextManager[object]:
    """Or an operation that names no card would take memory on the first."""
    device = input_device(hf)
    return torch.cuda.device(device) if device.type == "cuda" else nullcontext()


def free_memory(device: torch.device) -> int:
    if device.type != "cuda":
        return container.free_memory()
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return gpus.read(device.index).usable + cached


def in_use() -> int:
    """On the GPUs, if this process uses any."""
    if held := _held_by_gpu():
        return sum(held.values())
    return _on_mps() or psutil.Process().memory_info().rss


def release() -> None:
    """torch keeps what a GPU has freed, where nobody else can have it."""
    for number in _held_by_gpu():
        with torch.cuda.device(number):
            torch.cuda.empty_cache()
    if _on_mps():
        torch.mps.empty_cache()


def keep_headroom() -> None:
    """We run out of memory before the others on a card do. It binds the whole process, so that must be ours."""
    for number, held in _held_by_gpu().items():
        gpu = gpus.read(number)
        torch.cuda.set_per_process_memory_fraction(min((held + gpu.usable) / gpu.total, 1.0), number)


def _held_by_gpu() -> dict[int, int]:
    numbers = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
    return {number: held for number in numbers if (held := torch.cuda.memory_reserved(number))}


def _on_mps() -> int:
    return torch.mps.driver_allocated_memory() if torch.backends.mps.is_available() else 0
