"""Questions about a model's modules and tensors."""

from typing import Annotated

from explorer.records.base import Array, Grid, Record
from explorer.records.options import Option
from explorer.records.questions import Needs, Question, RunQuestion


class AskTree(Question, frozen=True):
    """Print the modules with their shapes and parameter counts. Needs no weights."""

    stored: Annotated[bool, Option("List the tensors in the files, without importing torch.")] = False
    computed_in = ".listing"
    text = "none"

    @property
    def needs(self) -> Needs:
        return "files" if self.stored else "modules"


class AskTensor(Question, frozen=True):
    name: str
    rows: int
    columns: int
    text = "none"


class AskSource(Question, frozen=True):
    module: str
    text = "none"
    is_quick = True


class AskActivity(RunQuestion, frozen=True):
    module: str
    position: int
    layer: int | None


class AskActivation(RunQuestion, frozen=True):
    module: str
    layer: int | None


class AskNonFinite(RunQuestion, frozen=True):
    pass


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


class SourceCode(Record, frozen=True):
    path: str
    class_name: str
    file: str
    first_line: int
    lines: list[str]
    forward: int
    """The index in `lines` at which `forward` is defined, or 0."""


class Activation(Record, frozen=True):
    """A module's first output, without the batch axis."""

    path: str
    layer: int | None
    values: Array
    labels: list[str] | None
    """The tokens along its first axis, where that is clear."""

    def grid(self) -> Grid:
        cells = (
            self.values.reshape(len(self.labels), -1)
            if self.labels
            else self.values.reshape(-1, *self.values.shape[-1:] or [1])
        )
        rows, units = (list(map(str, range(count))) for count in cells.shape)
        return Grid(self.labels or rows, units, cells, {"values": self.values, "labels": self.labels or rows})
