"""Decides how much of a text an earlier run has seen, so that only the rest has to run."""

from collections.abc import Callable

import torch
from transformers import DynamicCache, DynamicLayer

from explorer.errors import ExplorerError
from explorer.models.quiet import quietly
from explorer.records.inputs import RunId, shared_start
from explorer.runtime import turn
from explorer.runtime.cached_prefix import OVERLAP, CachedPrefix, Differs, causal_call
from explorer.runtime.capture import Capture

SHORTEST = 64
# So few more tokens run in less time than it takes to copy a long text's keys and values.
_CHEAPER_THAN_COPYING = 12


def reusable_length(earlier: Capture, run: RunId, shortest: int | None = None) -> int:
    """How many tokens needn't run. In half precision none, since rounding would then depend on what ran before."""
    length = shared_start(earlier.run.ids, run.ids) - OVERLAP
    plain = earlier.task == "next-token" and earlier.dtype == torch.float32 and not earlier.draws_random_numbers
    causal = isinstance(earlier, CachedPrefix) or (earlier.layers and all(map(causal_call, earlier.layers)))
    alike = run.type_ids is None and not (run.position_ids or earlier.run.position_ids)
    alike = alike and run.edits == earlier.run.edits and all(edit.is_everywhere_alike for edit in run.edits)
    return length if plain and causal and alike and length >= (shortest or SHORTEST) else 0


def cached_for_generation(capture: Capture) -> int:
    """No tokens where `generate` would keep no cache, or another kind. Moshi's window, for one, is only in that."""
    length = (
        reusable_length(capture, capture.run, shortest=1) if capture.hf.generation_config.use_cache is not False else 0
    )
    usual = length and all(type(layer) is DynamicLayer for layer in DynamicCache(config=capture.hf.config).layers)
    return length if usual else 0


def extended(earlier: Capture, length: int, run: RunId, still_wanted: Callable[[], bool]) -> Capture | None:
    """None where only a whole pass is right. The earlier capture's numbers stay as they are."""
    if isinstance(earlier, CachedPrefix) and earlier.root:
        if (from_root := reusable_length(earlier.root, run)) and length - from_root <= _CHEAPER_THAN_COPYING:
            earlier, length = earlier.root, from_root
        else:
            earlier.leave_root()
    try:
        with turn.process_wide(quietly):
            return CachedPrefix(earlier, length, run, still_wanted)
    except (ExplorerError, Differs):
        return None
