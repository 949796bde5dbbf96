"""Holds the second model of a comparison, and its latest run."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, assert_never

from explorer.analyses.compare.results import Waiting
from explorer.errors import ExplorerError, gigabytes
from explorer.models.checkpoint.anchoring import anchored
from explorer.models.checkpoint.locate import locate
from explorer.records import inputs
from explorer.records import questions as ask
from explorer.records.status import ASK_ABOVE_BYTES, Progress
from explorer.runtime.jobs import Job
from explorer.service.process_setup import give_memory_back
from explorer.service.protocol import Answer

if TYPE_CHECKING:
    from explorer.analyses.compare.compute.pair import Pair, Runs
    from explorer.models.model import Model
    from explorer.runtime.run import Run

Watcher = Callable[[Callable[[], Answer]], None]

_CANDIDATES = 100


class Comparing:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._pair: tuple[inputs.ModelSpec, Pair] | None = None
        self._runs: tuple[inputs.Prompt, Runs] | None = None
        self._asker: tuple[inputs.Other, Watcher] | None = None

    def answer(
        self,
        model: "Model",
        question: ask.CompareQuestion,
        run_of: Callable[[inputs.RunId], "Run"],
        still_wanted: Callable[[], bool],
        watcher: Watcher,
    ) -> Job[Answer]:
        self._asker = question.other, watcher
        pair = self._pair_with(model, question.other.spec)
        match question:
            case ask.AskDesigns():
                yield pair.designs()
            case ask.AskWeightChanges():
                yield from pair.weight_changes()
            case ask.AskBothAnswers() | ask.AskShifts():
                if self._runs is None or self._runs[0] != question.prompt:
                    self._runs = None
                    self._runs = question.prompt, pair.on(question.prompt, "cut", run_of(question.run), still_wanted)
                if isinstance(question, ask.AskShifts):
                    yield from self._runs[1].shifts()
                else:
                    yield self._runs[1].answers(question.position, _CANDIDATES)
            case _:
                assert_never(question)

    def check_files(self) -> None:
        if pair := self._pair:
            pair[1].check_files()

    def forget_runs_but(self, id: inputs.RunId) -> None:
        if self._runs and self._runs[1].runs[0].id != id:
            self._runs = None

    def _pair_with(self, model: "Model", spec: inputs.ModelSpec) -> "Pair":
        from explorer.analyses.compare.compute.compared_model import ComparedModel
        from explorer.analyses.compare.compute.pair import Pair

        if self._pair is None or self._pair[0] != spec:
            if self._pair:
                self._pair = self._runs = None
                give_memory_back()
            found = locate(anchored(spec, self._folder) if self._folder else spec, self._report)
            first = ComparedModel(model)
            self._pair = spec, Pair(first, ComparedModel.of(found, self._report, first))
        return self._pair[1]

    def _report(self, progress: Progress) -> None:
        assert self._asker is not None
        other, watcher = self._asker
        if (size := progress.total_bytes or 0) > ASK_ABOVE_BYTES and not other.may_download:
            raise ExplorerError(
                f"The weights of {other.spec.name} are a download of {gigabytes(size)}. Press d to download them."
            )
        watcher(lambda: Waiting(progress))
