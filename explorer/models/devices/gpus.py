"""Which CUDA devices work, and their free memory. NVML is asked, because asking CUDA takes memory on each card."""

import os
import re
from typing import NamedTuple

import torch

_BUILD = re.compile(r"(sm|compute)_(\d+)(\d)[a-z]?")
_GB = 1 << 30
_OUR_CONTEXT = _GB
_LEAST_OF_A_PROCESS = _GB // 4


class Gpu(NamedTuple):
    number: int
    """As torch counts them, so among CUDA_VISIBLE_DEVICES."""
    total: int
    free: int
    is_shared: bool
    """Whether another process holds memory on it."""

    @property
    def usable(self) -> int:
        """Someone else's job must have room to grow."""
        return max(self.free - (max(self.total // 10, _GB) if self.is_shared else 0), 0)


def count() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def supported() -> list[int]:
    return [number for number in range(count()) if not card_problem(number)]


def card_problem(number: int | None) -> str | None:
    """Code for a compute capability also runs on later ones of its generation, and PTX on all later ones."""
    builds = [found for name in torch.cuda.get_arch_list() if (found := _BUILD.fullmatch(name))]
    if number is None or number >= count() or not builds:
        return None
    card = torch.cuda.get_device_capability(number)
    for kind, major, minor in (found.groups() for found in builds):
        if (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0]):
            return None
    return (
        f"torch {torch.__version__} has no code for the {torch.cuda.get_device_name(number)} (compute capability "
        f"{card[0]}.{card[1]}). Install a build that has, from pytorch.org."
    )


def problem() -> str | None:
    """Why no GPU can be used, where the machine has one that the user hasn't hidden."""
    if supported() or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    if count():
        return card_problem(0)
    import pynvml

    try:
        pynvml.nvmlInit()
        name = pynvml.nvmlDeviceGetName(pynvml.nvmlDeviceGetHandleByIndex(0))
        driver, newest = pynvml.nvmlSystemGetDriverVersion(), pynvml.nvmlSystemGetCudaDriverVersion()
    except pynvml.NVMLError:
        return None
    unused, cuda = f"The {name} can't be used:", f"{newest // 1000}.{newest % 1000 // 10}"
    if torch.version.cuda is None:
        return f"{unused} torch {torch.__version__} was built without CUDA. Install a build for CUDA {cuda} or older."
    if int(torch.version.cuda.partition(".")[0]) > newest // 1000:
        return (
            f"{unused} torch {torch.__version__} needs CUDA {torch.version.cuda}, and driver {driver} goes up to "
            f"{cuda}. Update the driver, or install a torch built for CUDA {newest // 1000}."
        )
    return f"{unused} CUDA doesn't start, with driver {driver}. Check nvidia-smi and CUDA_VISIBLE_DEVICES."


def read(number: int) -> Gpu:
    total, free, used = _from_nvml(number) or _from_cuda(number)
    ours = torch.cuda.memory_reserved(number)
    return Gpu(number, total, free, used - ours - (_OUR_CONTEXT if ours else 0) > _LEAST_OF_A_PROCESS)


def _from_nvml(number: int) -> tuple[int, int, int] | None:
    """None for what NVML doesn't measure: AMD's cards, and memory that is shared with the CPU."""
    import pynvml

    # NVML counts all cards, and in another order.
    uuid = torch.cuda.get_device_properties(number).uuid
    for kind in ("GPU", "MIG"):
        try:
            pynvml.nvmlInit()
            card = pynvml.nvmlDeviceGetHandleByUUID(f"{kind}-{uuid}")
            memory = pynvml.nvmlDeviceGetMemoryInfo(card, version=pynvml.nvmlMemory_v2)
        except pynvml.NVMLError:
            continue
        return memory.total, memory.free, memory.used
    return None


def _from_cuda(number: int) -> tuple[int, int, int]:
    free, total = torch.cuda.mem_get_info(number)
    return total, free, total - free - _OUR_CONTEXT
