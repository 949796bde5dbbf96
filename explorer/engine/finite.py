"""What a result must say about its own numbers."""

from torch import Tensor

_NOT_FINITE = "Some values are NaN or infinite: the weights hold such values, or the model overflowed in this dtype."


def notes_on(values: Tensor) -> tuple[str, ...]:
    return () if values.isfinite().all() else (_NOT_FINITE,)
