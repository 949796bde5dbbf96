"""How a process that is there only to hold a model behaves towards the rest of the machine."""

import ctypes
import gc
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from explorer.compat import quick_start

ENDINGS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)

# glibc would hand a run's memory back, and taking it again page by page is a tenth of the next run's time.
# Larger tensors still go back at once, since a long text's would leave holes. With one arena, that holds on any thread.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_MALLOC = {_TRIM_THRESHOLD: 384 << 20, _MMAP_THRESHOLD: 16 << 20, _ARENA_MAX: 1}


class Terminated(KeyboardInterrupt):
    """To end. It unwinds the main thread, so that a download removes its partial file."""

    def __init__(self, number: int) -> None:
        self.number = number


def settle_in(in_one_arena: bool = False) -> None:
    # torch takes every core, and a key press must not queue behind it.
    os.nice(max(10 - os.nice(0), 0))
    with suppress(OSError):  # when memory runs out, we go first, and not the app or someone's training job
        Path("/proc/self/oom_score_adj").write_text("500")
    with suppress(AttributeError):  # only glibc has it
        for option, value in _MALLOC.items():
            if in_one_arena or option != _ARENA_MAX:
                ctypes.CDLL(None).mallopt(option, value)
    for number in ENDINGS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _unwind)


def give_memory_back() -> None:
    """Before another model is placed, what the last one held must count as free."""
    gc.collect()
    if memory := sys.modules.get("explorer.models.devices.memory"):  # otherwise nothing was held
        memory.release()


def _unwind(number: int, _: object) -> None:
    # A second signal must not interrupt the clean-up.
    for ending in ENDINGS:
        signal.signal(ending, signal.SIG_IGN)
    raise Terminated(number)


def import_libraries() -> None:
    # oneDNN would keep its code for the last 1,024 shapes of product, which takes 500 MB.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "96")
    quick_start.import_quickly()
    from explorer.models.devices import cores
    from explorer.runtime import numerics

    cores.keep_to_limit()
    numerics.switch_tf32_off()
