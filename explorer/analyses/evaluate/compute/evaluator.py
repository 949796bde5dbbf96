"""Checks all rows, and then runs them a stretch of the file at a time."""

import heapq
import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterator

import torch
from torch import Tensor

from explorer.analyses.evaluate.compute.dataset import Dataset
from explorer.analyses.evaluate.compute.measures import Item, measure_for
from explorer.analyses.evaluate.compute.summary import summary_of
from explorer.analyses.evaluate.question import AskEvaluation
from explorer.analyses.evaluate.results import Evaluation, ScoredRow, badness, in_order
from explorer.errors import ExplorerError, Unavailable
from explorer.models.anatomy import HALF_DTYPES, coarsest_dtype
from explorer.models.model import LoadedModel
from explorer.records.inputs import RunId
from explorer.records.status import Progress, Waiting
from explorer.runtime.batcher import Batcher
from explorer.runtime.jobs import Job, in_instalments
from explorer.runtime.locations import placed_edits
from explorer.runtime.outputs.readout import SEES_AHEAD
from explorer.runtime.run import RecordedRun
from explorer.service.context import Context
from explorer.service.results import notes_about_edits

# Enough to find texts of like lengths, and few enough that the figures so far aren't only the shortest texts'.
_TOKENS_SORTED_TOGETHER = 200_000
_ROWS_CHECKED_AT_ONCE = 500
_ROWS_WHILE_PARTIAL = 500


class Evaluator:
    def __init__(self, question: AskEvaluation, modified: float | None) -> None:
        assert question.given is not None
        self._question, self._edits, self._modified = question, question.given.edits, modified
        self._steps: Iterator[int | Waiting] | None = None
        self._rows: list[ScoredRow] = []
        self._tokens_done = 0
        self._seconds = 0.0

    def job(self, context: Context) -> Job[Evaluation | Waiting]:
        """From wherever the last one stopped. After a failure, from the start."""
        if self._steps is None:
            self._steps, self._rows = self._all_steps(context), []
        for step in iter(self._step, None):
            if not isinstance(step, Waiting):
                break
            yield step
        # A summary takes time for each row, so a new one waits until there are a hundredth more.
        growth = (int(100 * math.log1p(len(self._rows))) for _ in iter(self._step, None))
        yield from in_instalments(growth, self._so_far)

    def _step(self) -> int | Waiting | None:
        steps, self._steps = self._steps, None
        assert steps is not None
        step = next(steps, None)
        self._steps = steps
        return step

    def _all_steps(self, context: Context) -> Iterator[int | Waiting]:
        self._measure = measure_for(context.model)
        self._data = data = Dataset(self._question, context.model, self._measure)
        for count in data.checking():
            if count % _ROWS_CHECKED_AT_ONCE == 0:
                yield Waiting(Progress("checking", f"row {count:,}"))
        self._label_notes = self._measure.labels.notes() if self._measure.labels else ()
        if not data.examples:
            raise data.nothing_to_run()
        self._model = model = context.loaded()
        self._check_model(model)
        yield 0
        measure = self._measure
        batcher = Batcher(model.hf, model.task, self._edits, measure.of, measure.logits_per_token)
        for items in self._stretches():
            yield from self._run(batcher, items)
        if not self._rows:
            raise data.nothing_to_run()

    def _check_model(self, model: LoadedModel) -> None:
        """What would be wrong for every row."""
        sample = self._data.encoding(next(iter(self._data.examples.values()))).input
        placed_edits(model.hf, self._edits, sample)
        if model.task == "next-token" and RecordedRun(model, RunId(sample.ids[:3])).outputs.readout.sees_ahead:
            raise Unavailable(f"The texts can't be scored. {SEES_AHEAD}")

    def _stretches(self) -> Iterator[list[Item]]:
        items, tokens = list[Item](), 0
        for row in list(self._data.examples):
            items += (own := self._measure.items(row, self._data.encoding(self._data.examples[row]).input))
            if (tokens := tokens + len(own) * len(own[0].input.ids)) >= _TOKENS_SORTED_TOGETHER:
                yield items
                items, tokens = [], 0
        yield items

    def _run(self, batcher: Batcher[Item], items: list[Item]) -> Iterator[int]:
        expected, found = Counter(item.row for item in items), defaultdict[int, list[Tensor | ExplorerError]](list)
        started = time.monotonic()
        for results in batcher.run(items):
            for item, result in results:
                found[item.row].append(result)
                if len(found[item.row]) == expected[item.row]:
                    self._finish(item.row, len(item.input.ids), found.pop(item.row))
            self._seconds += time.monotonic() - started
            if self._data.examples:
                yield len(self._rows)
            started = time.monotonic()

    def _finish(self, row: int, tokens: int, results: list[Tensor | ExplorerError]) -> None:
        example, values = self._data.examples.pop(row), [one for one in results if isinstance(one, Tensor)]
        self._tokens_done += tokens
        if len(values) < len(results):
            self._data.skip(row, example.line, next(str(one) for one in results if not isinstance(one, Tensor)))
        else:
            self._rows.append(self._measure.scored(row, example, tokens, torch.cat(values)))

    def _so_far(self) -> Evaluation:
        data, labels, done, left = self._data, self._measure.labels, self._tokens_done, len(self._data.examples)
        assert self._model.task is not None
        rows = heapq.nlargest(_ROWS_WHILE_PARTIAL, self._rows, badness) if left else self._rows
        return Evaluation(
            self._model.task,
            data.columns,
            summary_of(self._rows, labels.names if labels else None),
            in_order(rows, "row"),
            [] if left else sorted(data.skipped, key=lambda row: row.row),
            self._modified,
            left,
            self._seconds * (data.tokens - done) / done if left and done else None,
            notes=(*self._model.run_notes, *data.notes(), *self._label_notes, *self._notes()),
        )

    def _notes(self) -> Iterator[str]:
        yield from notes_about_edits(self._edits)
        if self._question.given and self._question.given.prompt.form == "chat" and self._model.task == "next-token":
            yield "Each text is a user's message in the chat template, whose own tokens count in the loss too."
        if broken := sum(math.isnan((row.loss or 0) + (row.probability or 0)) for row in self._rows):
            yield f"The logits are NaN in {broken:,} of the rows. Predict on one of them names the module."
        if coarsest_dtype(self._model.hf) in HALF_DTYPES:
            yield "In half precision, a row's figures depend a little on its batch. --dtype float32 avoids that."
