"""Private parts of transformers. Tested on 5.27."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

from torch import Tensor
from transformers import PreTrainedConfig, PreTrainedModel


def built_from(model_class: Any, config: PreTrainedConfig, **options: Any) -> PreTrainedModel:
    """With new weights. Building writes into the config, so it gets a copy."""
    model: PreTrainedModel = model_class._from_config(deepcopy(config), **options)
    return model


@contextmanager
def readable_attention(hf: PreTrainedModel) -> Iterator[None]:
    """With an implementation whose masks we can read, which flash attention's aren't."""
    implementation = hf.config._attn_implementation
    if implementation in (None, "sdpa", "eager"):
        yield
        return
    try:
        hf.set_attn_implementation("sdpa" if hf._supports_sdpa else "eager")
        yield
    finally:
        hf.set_attn_implementation(implementation)


def expected_unused(hf: PreTrainedModel) -> list[str]:
    """Patterns for the stored tensors that the class doesn't report as unused."""
    return list(hf._keys_to_ignore_on_load_unexpected or [])


def never_moved(hf: PreTrainedModel) -> Any:
    """The arguments that stay on their device when the model is spread over several."""
    return hf._skip_keys_device_placement


def with_neighbouring_chunks(attention: Any, chunks: Tensor) -> Tensor:
    """As a Reformer layer lays out its keys."""
    joined: Tensor = attention._look_adjacent(chunks, attention.num_chunks_before, attention.num_chunks_after)
    return joined
