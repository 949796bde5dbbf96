"""One head's attention, computed a block of rows at a time."""

from collections.abc import Iterator

import torch
from torch import Tensor

from explorer.engine import patching
from explorer.engine.attention_call import AttentionCall
from explorer.engine.capture import Capture
from explorer.errors import Unavailable, check_index
from explorer.records.attention import MASKED

_CELLS_PER_BLOCK = 1 << 18


def weights(capture: Capture, layer: int, head: int, positions: list[int]) -> tuple[Tensor, Tensor]:
    """The weights, and which of them are masked: both (position, key)."""
    values = torch.empty(len(positions), capture.length)
    masked = torch.empty(values.shape, dtype=torch.bool)
    with patching.step(capture.hf):
        call = _exact_call(capture, layer, head)
        for block in _blocks(len(positions), capture.length):
            values[block], masked[block] = call.rows(head, torch.tensor(positions[block]))
    return values, masked


def pooled(capture: Capture, layer: int, head: int, rows: int, columns: int) -> Tensor:
    """At most (rows, columns) cells. Each keeps its largest weight, so that one strong link stays visible."""
    length = capture.length
    rows, columns = min(rows, length), min(columns, length)
    tokens = torch.arange(length)
    row_of, column_of = tokens * rows // length, tokens * columns // length
    by_row = torch.full((rows, length), MASKED)
    with patching.step(capture.hf):
        call = _exact_call(capture, layer, head)
        for block in _blocks(length, length):
            values, masked = call.rows(head, tokens[block])
            by_row.scatter_reduce_(0, row_of[block, None].expand_as(values), values.masked_fill(masked, MASKED), "amax")
    return torch.full((rows, columns), MASKED).scatter_reduce_(1, column_of.expand_as(by_row), by_row, "amax")


def _blocks(rows: int, keys: int) -> Iterator[slice]:
    size = max(64, _CELLS_PER_BLOCK // keys)
    return (slice(start, start + size) for start in range(0, rows, size))


def _exact_call(capture: Capture, layer: int, head: int) -> AttentionCall:
    name = type(capture.hf).__name__
    if capture.attends_outside_blocks:
        raise Unavailable(f"Attention isn't available for {name} yet: its layers aren't one stack of blocks.")
    if not any(layer.calls for layer in capture.layers):
        raise Unavailable(
            f"Attention isn't available for {name} yet: it makes no calls through transformers' attention interface. "
            "Its tree, tokens and predictions don't depend on that."
        )
    check_index("layer", layer, len(capture.layers), "This model")
    calls = capture.layers[layer].calls
    if not calls:
        others = ", ".join(str(index) for index, other in enumerate(capture.layers) if other.calls)
        raise Unavailable(f"Layer {layer} has no attention that can be shown. Choose one of these layers: {others}.")
    if len(calls) > 1:
        raise Unavailable(f"Attention isn't available for {name} yet: layer {layer} attends {len(calls)} times.")
    if not calls[0].is_square(capture.length):
        raise Unavailable(f"Attention isn't available for {name} yet: its queries and keys aren't the text's tokens.")
    check_index("head", head, calls[0].heads, f"Layer {layer}")
    if not calls[0].is_exact(head):
        raise Unavailable(
            f"Head {layer}.{head} isn't shown: the weights that we compute don't reproduce its output in {name}."
        )
    return calls[0]
