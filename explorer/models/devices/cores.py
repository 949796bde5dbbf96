"""How many threads torch works with, in a process that is ours alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from explorer.models.devices import container


def keep_to_limit() -> None:
    """torch starts a thread for each of the machine's cores, and a container then throttles them all."""
    if (limit := container.core_limit()) and limit < torch.get_num_threads() and "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(limit)


@contextmanager
def sparing(cores: int) -> Iterator[None]:
    """Every operation waits for its slowest thread, and one that shares a core with a starting app hardly moves."""
    before = torch.get_num_threads()
    torch.set_num_threads(max(before - cores, 1))
    try:
        yield
    finally:
        torch.set_num_threads(before)
