"""On a GPU, transformers downloads and runs kernels from the hub unless it is told not to. Tested on 5.27."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from transformers import PreTrainedConfig
from transformers.integrations import hub_kernels

_BUILT_IN_ATTENTION = (None, "eager", "sdpa")
_BUILT_IN_EXPERTS = (None, "eager", "grouped_mm", "batched_mm")


def use_built_in_kernels(config: PreTrainedConfig) -> None:
    """A config.json can name a kernel's repository, or flash attention, for which one is fetched."""
    if config._attn_implementation not in _BUILT_IN_ATTENTION:
        config._attn_implementation = None
    if config._experts_implementation not in _BUILT_IN_EXPERTS:
        config._experts_implementation = None


@contextmanager
def hub_kernels_refused(unless: bool = False) -> Iterator[None]:
    """For what `use_kernels=False` doesn't reach. RWKV, for one, asks as it is built, and does without."""

    def refuse(name: str, **_: Any) -> NoReturn:
        raise FileNotFoundError(f"It needs {name}, code from the hub that runs only with --trust-remote-code.")

    names = vars(hub_kernels)
    original = names["get_kernel_hub"]
    names["get_kernel_hub"] = original if unless else refuse
    try:
        yield
    finally:
        names["get_kernel_hub"] = original
