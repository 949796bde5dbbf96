"""Opens one model in stages, and answers questions with whatever has loaded."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, assert_never

from explorer.checkpoint import files
from explorer.checkpoint.locate import Checkpoint, locate
from explorer.checkpoint.stored import stored_tree
from explorer.engine import quick_start
from explorer.errors import ExplorerError
from explorer.records.model import ModelInfo
from explorer.records.questions import AskAttention, AskAttentionMap, AskPrediction, AskTokens, ModelSpec, RunQuestion
from explorer.records.status import IMPORTING, Progress
from explorer.tokenizing.provisional import provisional_reader
from explorer.tokenizing.reader import Reader
from explorer.tokenizing.samples import sample_text
from explorer.worker.protocol import Answer

if TYPE_CHECKING:
    from explorer.engine.model import Model
    from explorer.engine.run import Run


class Host:
    def __init__(self, announce: Callable[[Answer], None]) -> None:
        self.run_seconds: float | None = None
        self._announce = announce
        self._reader: Reader | None = None
        self._model: Model | None = None
        self._run: Run | None = None

    def open(self, spec: ModelSpec) -> None:
        checkpoint = locate(spec, self._announce)
        self._preview(checkpoint)
        self._announce(IMPORTING)
        quick_start.import_libraries()
        from explorer.engine.loading import Loader

        loader = Loader(checkpoint, self._announce)
        self._announce(loader.tree())
        self._announce(Progress("loading", "the tokenizer"))
        self._reader = loader.reader
        self._announce(loader.info())

        self._model = loader.load()
        # Loading can untie weights, or leave some of them random.
        self._announce(self._model.tree())
        self._announce(loader.info(self._model.hf))
        self._announce(Progress("ready"))

    def _preview(self, checkpoint: Checkpoint) -> None:
        """What the files give at once, for the seconds that torch takes to import."""
        with suppress(ExplorerError):
            self._announce(stored_tree(checkpoint))
        self._reader = provisional_reader(checkpoint.folder)
        if self._reader:
            architectures = files.read_json(checkpoint.folder / files.CONFIG).get("architectures")
            masked = "MaskedLM" in str(architectures)
            self._announce(ModelInfo(sample_text(self._reader, masked), provisional=True))

    def tokens(self, question: AskTokens) -> Answer:
        if self._reader is None:
            raise ExplorerError("The tokenizer hasn't loaded.")
        return self._reader.tokens(question.text, "cut")

    def answer(self, question: RunQuestion, still_wanted: Callable[[], bool]) -> Answer:
        run = self._run_for(question, still_wanted)
        match question:
            case AskAttention():
                return run.attention(question.layer, question.head, question.position)
            case AskAttentionMap():
                return run.attention_map(question.layer, question.head, question.rows, question.columns)
            case AskPrediction():
                return run.predict(question.top, question.position, loss=False)
            case _:
                assert_never(question)

    def _run_for(self, question: RunQuestion, still_wanted: Callable[[], bool]) -> "Run":
        from explorer.engine.run import Run

        if self._model is None:
            raise ExplorerError("The model hasn't loaded.")
        if self._run is None or self._run.id != question.run:
            self._run = None  # frees its tensors before the next run needs the room
            started = time.perf_counter()
            self._run = Run(self._model.hf, self._model.reader, question.run, self._model.notes, still_wanted)
            self.run_seconds = time.perf_counter() - started
        return self._run
