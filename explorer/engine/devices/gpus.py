"""The free memory of CUDA's devices. NVML is asked, because asking CUDA takes memory on each card."""

from typing import NamedTuple

import torch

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
        return max(self.free - max(self.total // 10, _GB) * self.is_shared, 0)


def count() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def read(number: int) -> Gpu:
    total, free, used = _from_nvml(number) or _from_cuda(number)
    ours = torch.cuda.memory_reserved(number)
    return Gpu(number, total, free, used - ours - _OUR_CONTEXT * bool(ours) > _LEAST_OF_A_PROCESS)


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
