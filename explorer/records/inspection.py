"""A closer look at one part of a model."""

from msgspec import Struct

from explorer.records.base import Array, Record


class Activity(Record, frozen=True):
    """What one module did in a run."""

    path: str
    layer: int | None
    """The layer that this is about, for a module inside a block."""
    calls: int
    """How often the module ran in that layer, or else in the whole run. The figures are of its first call."""
    input_shapes: list[tuple[int, ...]]
    output_shapes: list[tuple[int, ...]]
    position: int
    norms: Array | None  # (token,) of the first output; None where it has no axis of tokens
    units: list[tuple[int, float]]
    """Index and value of the largest in magnitude, at `position`."""


class FirstNonFinite(Record, frozen=True):
    """The first module to finish with a NaN or an infinity in its output."""

    path: str | None
    layer: int | None


class TensorStatistics(Record, frozen=True):
    """All figures but the last two counts are of the finite values."""

    name: str
    minimum: float
    maximum: float
    mean: float
    deviation: float
    zeros: int
    nans: int
    infinities: int
    histogram: Array  # (bin,) counts, evenly from minimum to maximum
    magnitudes: Array  # (row, column): the largest in each cell, or NaN where it has a value that isn't finite


class Source(Record, frozen=True):
    path: str
    class_name: str
    file: str
    first_line: int
    lines: list[str]
    forward: int
    """The index in `lines` at which `forward` is defined, or 0."""


class Setting(Struct, frozen=True):
    key: str
    value: str
    """As JSON."""
    default: str | None = None
    """The class's default, where it is known and differs."""


class Settings(Record, frozen=True):
    config: list[Setting]
    generation: list[Setting]
