"""What a question is answered with: one client's model, and its latest text and run."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from explorer.errors import ExplorerError, gigabytes
from explorer.inputs.tokenizer import Tokenizer
from explorer.models.checkpoint.anchoring import anchored
from explorer.models.checkpoint.locate import locate
from explorer.records.base import Record
from explorer.records.inputs import Given, ModelSpec, Other, RunId
from explorer.records.questions import RunQuestion
from explorer.records.status import ASK_ABOVE_BYTES, Progress, Report
from explorer.records.tokens import Encoding
from explorer.service.process_setup import give_memory_back
from explorer.service.sources import Files, Source

if TYPE_CHECKING:
    from explorer.models.model import LoadedModel
    from explorer.runtime.run import RecordedRun

T = TypeVar("T")

_SECONDS_BETWEEN_UPDATES = 0.3

Watch = Callable[[Callable[[], Record]], None]
"""For work that can't yield, such as transformers' generation loop. It gets a way to make the answer so far."""


@dataclass
class Kept:
    """What stays from one of a client's questions to the next."""

    encoding: tuple[Given, Encoding] | None = None
    run: "RecordedRun | None" = None
    run_seconds: float | None = None
    of_run: dict[str, tuple[object, Any]] = field(default_factory=dict)
    across_runs: dict[str, tuple[object, Any]] = field(default_factory=dict)
    other: tuple[ModelSpec, Source] | None = None
    of_other: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Context:
    source: Source
    folder: Path | None = None
    """The client's working folder, where that isn't ours."""
    kept: Kept = field(default_factory=Kept)
    still_wanted: Callable[[], bool] = lambda: True
    watch: Watch = lambda _: None
    report: Report = lambda _: None

    @property
    def model(self) -> "LoadedModel":
        """Perhaps still without its weights."""
        return self.source.model

    def loaded(self) -> "LoadedModel":
        self.source.load("weights")
        return self.source.model

    def tokenizer(self, given: Given | None = None) -> Tokenizer:
        return self.source.tokenizer(given is not None and given.provisional)

    def encoding(self, given: Given | None) -> Encoding:
        assert given is not None
        if (latest := self.kept.encoding) is None or latest[0] != given:
            latest = self.kept.encoding = given, self.tokenizer(given).read(given.prompt, given.overflow)
        return latest[1]

    def run(self, question: RunQuestion) -> "RecordedRun":
        """The app's runs reuse the one before. A result's doesn't, so that no line of a file depends on the last."""
        hints = self.encoding(question.given).notes if question.is_result and question.given else ()
        return self.run_for(question.run, reuses=not question.is_result, hints=hints)

    def run_for(self, id: RunId, reuses: bool = False, hints: tuple[str, ...] = ()) -> "RecordedRun":
        kept = self.kept
        if kept.run is None or kept.run.id != id:
            kept.of_run = {}
            if kept.run and not (reuses and kept.run.reusable_for(id)):
                kept.run = None  # frees its tensors before the next run needs the room
            model, started = self.loaded(), time.perf_counter()
            from explorer.runtime.run import RecordedRun

            kept.run = RecordedRun(model, id, self.still_wanted, kept.run, hints)
            kept.run_seconds = time.perf_counter() - started
        kept.run.still_wanted = self.still_wanted  # the question that made it may be long gone
        return kept.run

    def keep(self, name: str, make: Callable[[], T], key: object = None) -> T:
        """Made once for the latest run, and again when the `key` changes."""
        return _kept_in(self.kept.of_run, name, make, key)

    def keep_across_runs(self, name: str, make: Callable[[], T], key: object) -> T:
        return _kept_in(self.kept.across_runs, name, make, key)

    def other_source(self, other: Other) -> Source:
        """A second model, as far as its tokenizer."""
        kept, pass_on = self.kept, self.report  # not `self`, which would keep both models until a collection

        def report(progress: Progress) -> None:
            if (size := progress.total_bytes or 0) > ASK_ABOVE_BYTES and not other.may_download:
                raise ExplorerError(
                    f"The weights of {other.spec.name} are a download of {gigabytes(size)}. Press d to download them."
                )
            pass_on(progress)

        if kept.other is None or kept.other[0] != other.spec:
            if kept.other:
                kept.other, kept.of_other, kept.of_run = None, {}, {}
                give_memory_back()
            checkpoint = locate(anchored(other.spec, self.folder) if self.folder else other.spec, report)
            kept.other = other.spec, Files(checkpoint, report, str(self.model.hf.dtype) == "torch.float32")
        source = kept.other[1]
        if isinstance(source, Files):
            source.loader.report = report
        source.load("tokenizer")
        return source

    def check_files(self) -> None:
        self.source.check_files()
        if other := self.kept.other:
            other[1].check_files()


def _kept_in(kept: dict[str, tuple[object, Any]], name: str, make: Callable[[], T], key: object) -> T:
    if name not in kept or kept[name][0] != key:
        kept.pop(name, None)
        kept[name] = key, make()
    value: T = kept[name][1]
    return value


def throttled(show: Callable[[Record], None]) -> Watch:
    """Makes and shows only a few answers a second. On a small machine, drawing each takes a core from the model."""
    due = 0.0

    def watch(so_far: Callable[[], Record]) -> None:
        nonlocal due
        if time.monotonic() >= due:
            show(so_far())
            due = time.monotonic() + _SECONDS_BETWEEN_UPDATES

    return watch
