"""Both models on one text."""

from explorer.analyses.compare.compute import matching
from explorer.analyses.compare.compute.shifts import shifts
from explorer.analyses.compare.results import BothAnswers, Shifts
from explorer.errors import ExplorerError, checked_position
from explorer.models.devices.placement import dtype_name
from explorer.models.model import LoadedModel
from explorer.records.inputs import RunId
from explorer.records.prediction import Prediction
from explorer.records.tokens import Encoding
from explorer.runtime.jobs import Job, finished
from explorer.runtime.run import RecordedRun


class Runs:
    def __init__(self, run: RecordedRun, encoding: Encoding, other: LoadedModel, other_encoding: Encoding) -> None:
        """The other model runs without the first's edits."""
        second = RecordedRun(other, RunId.of(other_encoding.input, ()), run.still_wanted, hints=other_encoding.notes)
        self.runs, self._encodings = (run, second), (encoding, other_encoding)
        self._columns, self._notes = matching.columns((run.tokenizer, second.tokenizer), self._encodings)
        self._notes += tuple(
            f"In the second model: {note}" for note in other_encoding.notes if note not in encoding.notes
        )
        dtypes = [dtype_name(one.capture.dtype) for one in self.runs]
        if dtypes[0] != dtypes[1]:
            self._notes += (
                "One model runs in {} and the other in {}, so some differences are rounding.".format(*dtypes),
            )

    def answers(self, position: int | None, top: int, loss: bool) -> BothAnswers:
        """At a position of the first model's tokens, and at the second's token that ends with the same character."""
        first, second = self._encodings
        at = checked_position(first.default_position if position is None else position, len(first.labels))
        column = next(column for column in self._columns if column.a[0] <= at < column.a[1])
        positions = (
            at,
            max(min(column.b[1] - (column.a[1] - at), column.b[1] - 1), min(column.b[0], column.b[1] - 1), 0),
        )
        (a, why), (b, other_why) = (
            _predict(run, place, top, loss) for run, place in zip(self.runs, positions, strict=True)
        )
        return BothAnswers(
            (first.labels, second.labels), self._columns, positions, (a, b), (why, other_why), notes=self._notes
        )

    def shifts(self) -> Job[Shifts]:
        return shifts(*self.runs, self._encodings[0].labels)


def _predict(run: RecordedRun, position: int, top: int, loss: bool) -> tuple[Prediction | None, str]:
    """A decoder's is that of its first token, and a labelling head's that of every token."""
    at = position if run.capture.task in ("next-token", "fill-mask") else None
    try:
        return finished(run.predict(at, top, (), None, loss)), ""
    except ExplorerError as problem:
        return None, str(problem)
