"""What a result must say about its own numbers."""

from torch import Tensor

_NOT_FINITE = "Some values are NaN or infinite: the weights hold such values, or the model overflowed in this dtype."


def all_finite(values: Tensor) -> bool:
    """A finite sum settles it in one quick pass. Only one that isn't, perhaps by overflow, needs a closer look."""
    return bool(values.sum().isfinite() or values.isfinite().all())


def notes_on(values: Tensor) -> tuple[str, ...]:
    return () if all_finite(values) else (_NOT_FINITE,)
