"""What all records share."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from msgspec import Struct

from explorer.version import __version__

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array: TypeAlias = NDArray[Any]
else:
    # The codec restores arrays by itself, and naming the type here would put NumPy before the app's first frame.
    Array = Any


Row = dict[str, Any]


class Provenance(Struct, frozen=True):
    """Where a result comes from. What doesn't apply is None."""

    model: str
    revision: str | None = None
    """The commit on the hub."""
    dtype: str | None = None
    device: str | None = None
    version: str = __version__
    command: str | None = None
    """It gives the same result."""


class Grid(NamedTuple):
    """A record that is one matrix, to be saved."""

    rows: list[str]
    columns: list[str]
    cells: Array
    arrays: dict[str, Any]
    """What goes into an .npz."""


class Record(Struct, frozen=True, kw_only=True, eq=False, tag=True, tag_field="record"):
    """One answer. Records compare by identity, so a renderer can cache its layout of one."""

    notes: tuple[str, ...] = ()
    """Sentences that the user should know about this result."""
    provenance: Provenance | None = None
    """Set on results that leave the program."""

    @property
    def is_partial(self) -> bool:
        """Whether a fuller answer to the same question will follow."""
        return False

    def table(self) -> Iterable[Row]:
        """Its main content, for a CSV or NumPy file."""
        return ()

    def grid(self) -> Grid | None:
        """In place of the table."""
        return None


def rows_of(items: Iterable[Struct], names: str, **first: Any) -> Iterator[Row]:
    """The named fields of each item, after the columns that are `first`."""
    for item in items:
        values = {name: getattr(item, name) for name in names.split()}
        yield first | {name: "x".join(map(str, one)) if isinstance(one, tuple) else one for name, one in values.items()}


def numbered(name: str, rows: Iterable[Row]) -> Iterator[Row]:
    return ({name: number} | row for number, row in enumerate(rows))
