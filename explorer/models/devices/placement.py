"""Chooses the devices and the dtype for a model, from its size and from what is free."""

from typing import NamedTuple

import torch

from explorer.errors import ExplorerError, Unavailable, gigabytes
from explorer.models.devices import container, gpus
from explorer.models.devices.gpus import Gpu
from explorer.records.inputs import ModelSpec
from explorer.records.max_memory import MaxMemory, max_memory_in

_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
# The rest is for running a text.
_FOR_WEIGHTS = 0.85
# On a GPU, the most of its free memory that is spent on having exact numbers.
_FOR_FLOAT32 = 1 / 3


class Size(NamedTuple):
    """Of a model's weights."""

    values: int
    at_once: int
    """The values that must be in memory together: the largest block's, and all outside the blocks."""
    stored_dtype: torch.dtype
    packed_bytes: int = 0
    plain_values: int = 0
    """Of a model that stays quantised in memory, what is packed and what isn't."""

    def bytes_in(self, dtype: torch.dtype) -> int:
        return self.packed_bytes + (self.plain_values if self.packed_bytes else self.values) * dtype.itemsize

    def at_once_in(self, dtype: torch.dtype) -> int:
        return self.bytes_in(dtype) * self.at_once // max(self.values, 1)


class Placement(NamedTuple):
    dtype: torch.dtype
    shares: MaxMemory
    """The bytes that each place may hold. With only one, that holds everything."""
    notes: tuple[str, ...] = ()


def check_options(spec: ModelSpec) -> None:
    """What can be refused before anything is known about the model."""
    if spec.dtype and spec.dtype not in _DTYPES:
        raise ExplorerError(f"{spec.dtype!r} isn't a dtype. Choose {', '.join(_DTYPES)}.")
    numbers = [place for place in max_memory_in(spec.max_memory) if isinstance(place, int)]
    device = _named(spec.device)
    if absent := [number for number in numbers if number >= gpus.count()]:
        reason = gpus.problem() or f"torch {torch.__version__} finds no GPU {absent[0]} here."
        raise ExplorerError(f"{reason} Leave it out of --max-memory.")
    for number in numbers:
        if problem := gpus.card_problem(number):
            raise ExplorerError(f"{problem} Or leave it out of --max-memory.")
    if device and numbers and (device.type != "cuda" or device.index not in (None, *numbers)):
        raise ExplorerError(f"--max-memory names other devices than --device {device}. Leave --device out.")


def asked_dtype(spec: ModelSpec) -> torch.dtype | None:
    return _DTYPES.get(spec.dtype or "")


def may_use_accelerator(spec: ModelSpec) -> bool:
    return _accelerator(spec) is not None


def expected_dtype(spec: ModelSpec, size: Size, beside_float32: bool = False) -> torch.dtype:
    """Unless it turns out not to fit. Half precision changes answers, and on a CPU it is slower too."""
    if spec.dtype or not may_use_accelerator(spec):
        return asked_dtype(spec) or torch.float32
    if size.packed_bytes:
        return size.stored_dtype  # the dtype that its kernels were written for
    needed = size.bytes_in(torch.float32)
    first, share = next(iter(_on_accelerators(spec, max_memory_in(spec.max_memory), needed).items()))
    free = gpus.read(first).free if isinstance(first, int) else share / _FOR_WEIGHTS
    # A comparison with a model in float32 would otherwise show this one's rounding as a change.
    room = share if beside_float32 else min(free * _FOR_FLOAT32, share)
    return torch.float32 if needed <= room else size.stored_dtype


def place(spec: ModelSpec, size: Size, free_disk: int, beside_float32: bool = False) -> Placement:
    asked, dtype, notes = max_memory_in(spec.max_memory), expected_dtype(spec, size, beside_float32), tuple[str, ...]()
    shares = _on_accelerators(spec, asked, size.bytes_in(dtype))
    if not shares and spec.device == "auto" and not asked and (problem := gpus.problem()):
        notes = (f"This runs on the CPU. {problem}",)
    if shares and (room := next(iter(shares.values()))) < size.at_once_in(dtype):
        if spec.device != "auto" or asked:
            raise _no_room_to_run(spec, size.at_once_in(dtype), room, name_of(next(iter(shares))))
        notes = (f"No GPU has room (the most is {gigabytes(room)}), so this runs on the CPU.",)
        shares, dtype = {}, _DTYPES[spec.dtype or "float32"]
    if len(shares) == 1 and _holds(shares, size, dtype):
        return Placement(dtype, shares)

    free = container.free_memory()
    in_memory = min(asked.get("cpu", int(free * _FOR_WEIGHTS)), free)
    if not (shares or spec.dtype or asked) and size.bytes_in(size.stored_dtype) <= in_memory < size.bytes_in(dtype):
        needed, dtype = size.bytes_in(dtype), size.stored_dtype
        notes += (
            f"In float32 the weights take {gigabytes(needed)}, and {gigabytes(free)} is free, so they run in "
            f"{dtype_name(dtype)}, which is less exact.",
        )
    if not shares and size.at_once_in(dtype) > free:
        raise _no_room_to_run(spec, size.at_once_in(dtype), free, "memory")
    # Apple's GPU has no memory of its own.
    shares |= {} if "mps" in shares else {"cpu": in_memory}
    if len(shares) > 1 or not _holds(shares, size, dtype):
        shares["disk"] = min(asked.get("disk", free_disk), free_disk)
    if not _holds(shares, size, dtype):
        rooms = ", ".join(f"{gigabytes(room)} on {name_of(where)}" for where, room in shares.items())
        raise Unavailable(
            f"{spec.name} needs {gigabytes(size.bytes_in(dtype))} in {dtype_name(dtype)}, and there "
            f"is room for {rooms}. {'Raise --max-memory' if asked else 'Free some'}, or open a smaller model."
        )
    if next(iter(shares)) == "cpu" and in_memory < size.at_once_in(dtype):
        notes += (f"The embeddings and one layer take {gigabytes(size.at_once_in(dtype))}, more than the CPU's share.",)
    return Placement(dtype, {where: room for where, room in shares.items() if room or where != "disk"}, notes)


def dtype_name(dtype: torch.dtype | str) -> str:
    return str(dtype).removeprefix("torch.")


def name_of(place: int | str | torch.device) -> str:
    return f"cuda:{place}" if isinstance(place, int) else str(place)


def _holds(shares: MaxMemory, size: Size, dtype: torch.dtype) -> bool:
    return sum(shares.values()) >= size.bytes_in(dtype)


def _no_room_to_run(spec: ModelSpec, needed: int, free: int, where: str) -> Unavailable:
    return Unavailable(
        f"{spec.name} needs {gigabytes(needed)} to run even a layer at a time, and there is room for "
        f"{gigabytes(free)} in {where}. Free some, or choose another --device."
    )


def _on_accelerators(spec: ModelSpec, asked: MaxMemory, needed: int) -> MaxMemory:
    device = _accelerator(spec)
    if device is None:
        return {}
    if device.type == "mps":
        room = min(torch.mps.recommended_max_memory(), container.free_memory())
        return {"mps": min(asked.get("mps", room), int(room * _FOR_WEIGHTS))}
    if device.type != "cuda":
        return {str(device): needed}
    if numbers := [place for place in asked if isinstance(place, int)]:
        rooms = {number: min(asked[number], gpus.read(number).usable) for number in numbers}
        return dict(sorted(rooms.items(), key=lambda pair: -pair[1]))
    visible = gpus.supported() if device.index is None else [device.index]
    return _fewest([gpus.read(number) for number in visible], needed)


def _fewest(visible: list[Gpu], needed: int) -> MaxMemory:
    """The one with the most room. If that is too little and the idle ones have more, as few of those as it takes."""
    rooms = {gpu: int(gpu.usable * _FOR_WEIGHTS) for gpu in sorted(visible, key=lambda gpu: -gpu.usable)}
    best, idle = next(iter(rooms)), [gpu for gpu in rooms if not gpu.is_shared]
    if rooms[best] >= min(needed, sum(rooms[gpu] for gpu in idle)):
        return {best.number: rooms[best]}
    shares: MaxMemory = {}
    for gpu in idle:
        # Whole layers never fill a card exactly.
        if sum(shares.values()) * _FOR_WEIGHTS < needed:
            shares[gpu.number] = rooms[gpu]
    return shares


def _accelerator(spec: ModelSpec) -> torch.device | None:
    if device := _named(spec.device):
        return None if device.type == "cpu" else device
    asked = max_memory_in(spec.max_memory)
    if asked and asked.keys() <= {"cpu", "disk"}:
        return None
    return (
        torch.device("cuda") if gpus.supported() else torch.device("mps") if torch.backends.mps.is_available() else None
    )


def _named(name: str) -> torch.device | None:
    if name == "auto":
        return None
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise ExplorerError(f"{name!r} isn't a device. Choose auto, cpu, cuda, cuda:1 or mps, for example.") from error
    if device.type == "cuda" and (problem := gpus.problem() or gpus.card_problem(device.index)):
        raise ExplorerError(f"{problem} Or use --device cpu.")
    if device.type != "cpu":
        accelerator = torch.accelerator.is_available() and torch.accelerator.current_accelerator()
        present = accelerator and accelerator.type == device.type
        if not present or (device.index or 0) >= torch.accelerator.device_count():
            raise ExplorerError(f"torch {torch.__version__} finds no device {name} here. Try --device cpu.")
    return device
