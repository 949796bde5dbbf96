"""Says how coarse a half-precision model's logits are, where that can change a ranking."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

from explorer.models.anatomy import HALF_DTYPES
from explorer.models.devices.placement import dtype_name

# The layers' own rounding reaches even a logit near zero, about as if it were this large.
_SMALLEST_LOGIT = 8


def rounding_of(logit: float, dtype: torch.dtype) -> float:
    """The distance between the dtype's values around this one: 1 for float16 near 1,070."""
    size = max(abs(logit), _SMALLEST_LOGIT) if math.isfinite(logit) else _SMALLEST_LOGIT
    return torch.finfo(dtype).eps * math.ldexp(1, math.floor(math.log2(size)))


class Rounding:
    """Is shown each row of logits that goes into one result, and gives that result's note."""

    def __init__(self, dtype: torch.dtype) -> None:
        self._dtype, self._largest = dtype, 0.0

    def check(self, logits: Tensor, ids: Iterable[int]) -> None:
        """Whether any of these ids, which the result ranks, is within rounding of another."""
        if self._dtype not in HALF_DTYPES:
            return
        size = rounding_of(float(logits.max()), self._dtype)
        if size > self._largest and any(((logits - logits[id]).abs() <= size).sum() > 1 for id in ids):
            self._largest = size

    def check_gap(self, gap: float, logits: Iterable[float]) -> None:
        """The same for two sums of log probabilities, which come from these logits."""
        if self._dtype in HALF_DTYPES:
            sizes = [rounding_of(logit, self._dtype) for logit in logits]
            if gap <= sum(sizes):
                self._largest = max(self._largest, *sizes)

    @property
    def notes(self) -> tuple[str, ...]:
        if not self._largest:
            return ()
        return (
            f"In {dtype_name(self._dtype)}, rounding moves a logit here by about {self._largest:.1g}, which can change "
            "the ranking and the probabilities. For exact ones, load the model in float32 (--dtype float32).",
        )
