"""Every question about two models."""

from collections.abc import Callable

from explorer.analyses.compare.compute import matching, tensors
from explorer.analyses.compare.compute.changes import weight_changes
from explorer.analyses.compare.compute.compared_model import ComparedModel
from explorer.analyses.compare.compute.designs import designs
from explorer.analyses.compare.compute.shifts import shifts
from explorer.analyses.compare.results import BothAnswers, Column, Comparison, Designs, Shifts, WeightChanges
from explorer.errors import ExplorerError, Unavailable, check_index
from explorer.inputs.tokenizer import Overflow
from explorer.models.devices.placement import dtype_name
from explorer.records.inputs import Prompt
from explorer.records.prediction import Prediction
from explorer.records.tasks import OVER_VOCABULARY
from explorer.records.tokens import Encoding
from explorer.runtime.jobs import Job, finished
from explorer.runtime.run import Run


class Pair:
    def __init__(self, a: ComparedModel, b: ComparedModel) -> None:
        self._a, self._b = a, b
        self._changes: WeightChanges | None = None

    def check_files(self) -> None:
        """Weights are compared in the files and answers in memory, so those must be one model."""
        for compared in (self._a, self._b):
            if compared.is_as_stored:
                compared.model.check_files()

    def designs(self) -> Designs:
        return designs(self._a.model, self._b.model, (self._a.name, self._b.name))

    def weight_changes(self) -> Job[WeightChanges]:
        a, b = self._a, self._b
        first, second = (compared.model.hf.config.model_type for compared in (a, b))
        if first != second:
            raise Unavailable(f"One is {first} and the other {second}, so their tensors don't correspond.")
        tied = tensors.tied_names(a.model.hf), tensors.tied_names(b.model.hf)
        return weight_changes(a.weights(b), b.weights(a), tied)

    def on(
        self,
        prompt: Prompt,
        overflow: Overflow,
        run: Run | None = None,
        still_wanted: Callable[[], bool] = lambda: True,
    ) -> "Runs":
        """`run` is the first model's, if that has been made."""
        readers = self._a.model.reader, self._b.model.reader
        other = matching.for_other(prompt, *readers, bool(self._b.model.hf.config.is_encoder_decoder))
        encodings = readers[0].read(prompt, overflow), readers[1].read(other, overflow)
        first = run or self._a.loaded(self._b).run_encoding(encodings[0])
        model = self._b.loaded(self._a)
        second = model.run_ids(encodings[1].run, still_wanted) if run else model.run_encoding(encodings[1])
        return Runs((first, second), encodings, *matching.columns(readers, encodings))

    def everything(self, prompt: Prompt | None, overflow: Overflow, position: int | None, top: int) -> Comparison:
        """What doesn't apply to these two is left out, with a note."""
        found, notes = self.designs(), list[str]()
        weights, answers, inside = WeightChanges([], [], [], [], 0), None, None
        try:
            weights = self._changes = self._changes or finished(self.weight_changes())
        except Unavailable as reason:
            notes.append(str(reason))
        try:
            if prompt is not None:
                runs = self.on(prompt, overflow)
                answers = runs.answers(position, top)
                inside = finished(runs.shifts())
                notes += filter(None, inside.problems)
        except Unavailable as reason:
            notes.append(str(reason))
        self.check_files()
        records = (weights, answers, *(answers.predictions if answers else ()), inside)
        notes += (note for record in records if record for note in record.notes)
        return Comparison(
            found.names,
            found.config,
            found.same_config,
            found.parameters,
            weights.tensors,
            weights.added,
            weights.missing,
            weights.reshaped,
            answers,
            inside,
            notes=tuple(dict.fromkeys(notes)),
        )


class Runs:
    """Both models on one text."""

    def __init__(
        self, runs: tuple[Run, Run], encodings: tuple[Encoding, Encoding], columns: list[Column], notes: tuple[str, ...]
    ) -> None:
        self.runs, self._encodings, self._columns = runs, encodings, columns
        self._notes = (
            *notes,
            *(f"In the second model: {note}" for note in encodings[1].notes if note not in encodings[0].notes),
        )
        first, second = (dtype_name(run.capture.dtype) for run in runs)
        if first != second:
            self._notes += (f"One model runs in {first} and the other in {second}, so some differences are rounding.",)

    def answers(self, position: int | None, top: int) -> BothAnswers:
        """At a position of the first model's tokens, and at the second's token that ends with the same character."""
        first, second = self._encodings
        at = first.default_position if position is None else position
        check_index("position", at, len(first.labels), "This text")
        column = next(column for column in self._columns if column.a[0] <= at < column.a[1])
        positions = (
            at,
            max(min(column.b[1] - (column.a[1] - at), column.b[1] - 1), min(column.b[0], column.b[1] - 1), 0),
        )
        (a, why), (b, other_why) = (_predict(run, place, top) for run, place in zip(self.runs, positions, strict=True))
        return BothAnswers(
            (first.labels, second.labels), self._columns, positions, (a, b), (why, other_why), notes=self._notes
        )

    def shifts(self) -> Job[Shifts]:
        return shifts(*self.runs, self._encodings[0].labels)


def _predict(run: Run, position: int, top: int) -> tuple[Prediction | None, str]:
    """A decoder's is that of its first token, and a labelling head's that of every token."""
    task = run.capture.task
    try:
        return run.predict(
            top, position if task in OVER_VOCABULARY and task != "sequence-to-sequence" else None, loss=False
        ), ""
    except ExplorerError as problem:
        return None, str(problem)
