"""The rows that a model can run, and why it can't run the others."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from pathlib import Path

from explorer.analyses.evaluate.compute.measures import Measure
from explorer.analyses.evaluate.question import AskEvaluation, AskListedEvaluation
from explorer.analyses.evaluate.results import SkippedRow
from explorer.errors import ExplorerError, check_text
from explorer.inputs.data.columns import Wanted
from explorer.inputs.data.files import Examples, examples_in, examples_of, has_lines
from explorer.models.model import LoadedModel
from explorer.records.data import MOST_ROWS, Columns, Example, Problem
from explorer.records.tokens import Encoding
from explorer.runtime.model_inputs import check_runnable

_MOST_NAMED = 3


class Dataset:
    def __init__(self, question: AskEvaluation, model: LoadedModel, measure: Measure) -> None:
        assert question.given is not None and question.data is not None
        self._question, self._given, self._model, self._measure = question, question.given, model, measure
        self._file = Path(question.data)
        self._has_lines = has_lines(self._file) and not isinstance(question, AskListedEvaluation)
        self.columns = Columns("text")
        self.examples: dict[int, Example] = {}
        """By row, those that are still to run."""
        self.skipped: list[SkippedRow] = []
        self.tokens = self._cut = 0

    def checking(self) -> Iterator[int]:
        """Reads and checks each row, and yields how many are done. It needs no weights."""
        with self._opened() as (self.columns, examples):
            self._check_columns()
            for row, example in enumerate(islice(examples, self._question.limit)):
                if row == MOST_ROWS:
                    raise ExplorerError(
                        f"{self._file.name} has over {MOST_ROWS:,} rows, which is the limit. Give --limit."
                    )
                try:
                    self._add(row, example)
                except ExplorerError as error:
                    self.skip(row, example.line, str(error))
                yield row + 1

    def encoding(self, example: Example) -> Encoding:
        return self._model.tokenizer.read(self._measure.prompt(self._given.prompt, example), self._given.overflow)

    def skip(self, row: int, line: int, reason: str) -> None:
        self.skipped.append(SkippedRow(row, line if self._has_lines else None, reason))

    def nothing_to_run(self) -> ExplorerError:
        problem = f"No row of {self._file.name} can be run." if self.skipped else f"{self._file.name} has no rows."
        return ExplorerError(" ".join([problem, *self._reasons()]))

    def notes(self) -> tuple[str, ...]:
        notes = []
        if count := len(self.skipped):
            rows = "1 row is" if count == 1 else f"{count:,} rows are"
            notes.append(" ".join([f"{rows} left out of every figure.", *self._reasons()]))
        if self._cut:
            notes.append(f"Texts are cut to the model's {self._model.tokenizer.limit:,} tokens: {self._cut:,} of them.")
        if self._measure.labels and not self.columns.label:
            notes.append("There is no column of labels, and so no accuracy. Name one with --label-column.")
        return tuple(notes)

    def _opened(self) -> AbstractContextManager[tuple[Columns, Examples]]:
        question = self._question
        wanted = Wanted(self._measure.role, question.text_column, question.pair_column, question.label_column)
        if isinstance(question, AskListedEvaluation):
            return nullcontext(examples_of(enumerate(question.listed, 1), wanted, self._file.name))
        return examples_in(self._file, wanted)

    def _check_columns(self) -> None:
        if self._measure.role == "target" and not (self.columns.label or self._given.prompt.decoder_text):
            raise ExplorerError(
                "An encoder-decoder's loss is that of a text for it to write. Name that column with --label-column."
            )
        if self._measure.role == "text" and self.columns.label:
            raise ExplorerError(
                f"This model does {self._model.task}, and has no use for labels. Leave that column out."
            )

    def _add(self, row: int, example: Example | Problem) -> None:
        if isinstance(example, Problem):
            raise ExplorerError(example.message)
        encoding = self.encoding(example)
        check_runnable(self._model.hf, encoding.input)
        if example.label:
            check_text(example.label)
        self._measure.check(example, encoding.input)
        self.examples[row] = example
        self.tokens += len(encoding.input.ids)
        self._cut += encoding.cut is not None

    def _reasons(self) -> list[str]:
        """The first row with each of the first few."""
        first: dict[str, SkippedRow] = {}
        for one in self.skipped:
            first.setdefault("".join(filter(str.isalpha, one.reason)), one)
            if len(first) == _MOST_NAMED:
                break
        return [f"{f'Line {one.line:,}' if one.line else f'Row {one.row:,}'}: {one.reason}" for one in first.values()]
