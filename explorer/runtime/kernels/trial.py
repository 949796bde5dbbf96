"""Times both kernels on the first product of each size, and remembers the winner for this kind of machine."""

import math
import platform
import re
import time
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
import torch
from torch import Tensor

from explorer.compat.torch_internals import onednn_linear
from explorer.own_files import cache_folder, write_privately

_FORMAT = 1
default_linear = torch.nn.functional.linear
_ROWS = (1, 4, 16, 64, 256)
_ROUNDS = 3
_LONGEST_SIDE = 4096
_CACHE_BYTES = 64 << 20
# Where the two are about level, torch's default stays.
_MARGIN = 1.1


def onednn_is_quicker(input: Tensor, weight: Tensor) -> bool:
    is_transposed = not weight.is_contiguous()
    if (is_transposed and not weight.T.is_contiguous()) or not torch.backends.mkldnn.enabled or not _is_exact():
        return False
    count = input.numel() // input.shape[-1]
    rows = next((rows for rows in _ROWS if count <= rows), _ROWS[-1])
    size = f"{rows}x{weight.shape[1]}x{len(weight)}{'T' * is_transposed}, {torch.get_num_threads()} threads"
    winners = _winners()
    if size not in winners:
        winners[size], was_quiet = _trial(rows, weight)
        if was_quiet:
            _remember(size, winners[size])
    return winners[size]


def _trial(rows: int, weight: Tensor) -> tuple[bool, bool]:
    """Whether oneDNN won, and whether other programs kept out of the way, so that this holds on another day."""
    weights = _in_a_pass(weight, rows)
    input = weight.new_ones(rows, weights[0].shape[1])
    best = {default_linear: math.inf, onednn_linear: math.inf}
    onednn_linear(input, weights[0], None)  # it compiles its code for each size
    began, waited = time.perf_counter(), _seconds_without_a_core()
    for kernel in [*best] * _ROUNDS:
        started = time.perf_counter()
        for one in weights:
            kernel(input, one, None)
        best[kernel] = min(best[kernel], time.perf_counter() - started)
    was_quiet = _seconds_without_a_core() - waited < (time.perf_counter() - began) / 4
    return _MARGIN * best[onednn_linear] < best[default_linear], was_quiet


def _in_a_pass(weight: Tensor, rows: int) -> list[Tensor]:
    """Weights like this one. With few rows the time goes on reading them, so they must overflow the CPU's cache."""
    outputs, inputs = (min(size, _LONGEST_SIDE) for size in weight.shape)
    count = max(_CACHE_BYTES // (4 * outputs * inputs) // max(rows // 16, 1), 1)
    if weight.is_contiguous():
        return list(weight.new_ones(count, outputs, inputs))
    return list(weight.new_ones(count, inputs, outputs).mT)


def _seconds_without_a_core() -> float:
    """Of all our threads together. Only Linux says."""
    nanoseconds = 0
    for file in Path("/proc/self/task").glob("*/schedstat"):
        with suppress(OSError):  # the thread has ended
            nanoseconds += int(file.read_text().split()[1])
    return nanoseconds / 1e9


@cache
def _is_exact() -> bool:
    """torch can be built without oneDNN, and on Arm an environment variable often has it round to bfloat16."""
    input, weight = torch.rand(2, 64, 256, generator=torch.Generator().manual_seed(0), device="cpu")
    try:
        return torch.allclose(onednn_linear(input, weight, None).double(), input.double() @ weight.double().T, 1e-5, 0)
    except (AttributeError, RuntimeError):
        return False


@cache
def _winners() -> dict[str, bool]:
    return _stored()


def _stored() -> dict[str, bool]:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(_file().read_bytes(), type=dict[str, bool])
    return {}


def _remember(size: str, winner: bool) -> None:
    with suppress(OSError):
        write_privately(_file(), msgspec.json.encode(_stored() | {size: winner}))


def _file() -> Path:
    """One for each processor and torch, since the machines of a cluster share a home."""
    processor: list[str] = []
    with suppress(OSError), Path("/proc/cpuinfo").open() as info:
        processor = re.findall(r"^(?:model|cpu family|CPU part).*", info.read(4096).partition("\n\n")[0], re.MULTILINE)
    machine = platform.machine(), processor, torch.backends.cpu.get_cpu_capability(), torch.__version__
    return cache_folder() / f"kernels-{_FORMAT}-{zlib.crc32(repr(machine).encode()):08x}.json"
