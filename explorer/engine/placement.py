"""The device and the dtype that a model runs in."""

import psutil
import torch
from torch import nn
from transformers import PreTrainedConfig

from explorer.errors import ExplorerError

_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def choose_device(name: str) -> torch.device:
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise ExplorerError(f"{name!r} isn't a device. Choose cpu, cuda, cuda:1 or mps, for example.") from error
    if device.type != "cpu":
        accelerator = torch.accelerator.current_accelerator()
        present = accelerator and accelerator.type == device.type
        if not present or (device.index or 0) >= torch.accelerator.device_count():
            raise ExplorerError(f"torch {torch.__version__} finds no device {name} here. Try --device cpu.")
    return device


def input_device(hf: nn.Module) -> torch.device:
    return next((parameter.device for parameter in hf.parameters() if not parameter.is_meta), torch.device("cpu"))


def free_memory(device: torch.device) -> int:
    if device.type != "cuda":
        return psutil.virtual_memory().available
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached


def choose_dtype(name: str | None, device: torch.device, config: PreTrainedConfig) -> torch.dtype:
    if name is None:
        # On a CPU, half precision is both slower and less exact.
        return config.dtype if isinstance(config.dtype, torch.dtype) and device.type != "cpu" else torch.float32
    if name not in _DTYPES:
        raise ExplorerError(f"{name!r} isn't a dtype. Choose {', '.join(_DTYPES)}.")
    return _DTYPES[name]
