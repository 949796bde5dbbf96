"""Whatever is drawn at random is the same each time, and the caller's random state is kept."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

SEED = 0
_CPU = torch.device("cpu")


def random_state(device: torch.device) -> bytes:
    states = [torch.get_rng_state(), *([torch.cuda.get_rng_state(device)] if device.type == "cuda" else [])]
    return torch.cat(states).numpy().tobytes()


@contextmanager
def seeded(device: torch.device = _CPU) -> Iterator[None]:
    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type), _others_kept():
        torch.default_generator.manual_seed(SEED)
        if device.type == "cuda":
            torch.cuda.default_generators[device.index].manual_seed(SEED)
        yield


@contextmanager
def _others_kept() -> Iterator[None]:
    """BigBird, for one, seeds NumPy."""
    python, numpy = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
