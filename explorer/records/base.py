"""What all records share."""

from typing import TYPE_CHECKING, Any, TypeAlias

from msgspec import Struct

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array: TypeAlias = NDArray[Any]
else:
    # The codec restores arrays by itself, and naming the type here would put NumPy before the app's first frame.
    Array = Any


class Record(Struct, frozen=True, kw_only=True, eq=False, tag=True, tag_field="record"):
    """One answer. Records compare by identity, so a renderer can cache its layout of one."""

    notes: tuple[str, ...] = ()
    """Sentences that the user should know about this result."""

    @property
    def is_partial(self) -> bool:
        """Whether a fuller answer to the same question will follow."""
        return False
