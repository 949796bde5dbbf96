"""Opens one model in stages, and answers questions with whatever has loaded."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, assert_never

from explorer.checkpoint import catalogue, files
from explorer.checkpoint.locate import Checkpoint, locate
from explorer.checkpoint.settings import stored_settings
from explorer.checkpoint.stored import local_safetensors, stored_tree
from explorer.engine import quick_start
from explorer.engine.jobs import Job
from explorer.errors import ExplorerError
from explorer.records import questions as ask
from explorer.records.model import ModelInfo
from explorer.records.status import ASK_ABOVE_BYTES, IMPORTING, Progress
from explorer.records.tasks import task_named_by
from explorer.records.tokens import Reading
from explorer.tokenizing.editing import with_token
from explorer.tokenizing.provisional import provisional_reader
from explorer.tokenizing.reader import Reader
from explorer.tokenizing.samples import sample_prompt
from explorer.worker.comparing import Comparing, Watcher
from explorer.worker.protocol import Answer, News

if TYPE_CHECKING:
    from explorer.engine.model import Model
    from explorer.engine.run import Run

_CANDIDATES_PER_STEP = 10


class Host:
    def __init__(self, announce: Callable[[News], None]) -> None:
        self.run_seconds: float | None = None
        self.download_allowed = threading.Event()
        self._announce = announce
        self._provisional: Reader | None = None
        self._model: Model | None = None
        self._reading: tuple[ask.AskTokens, Reader, Reading] | None = None
        self._run: Run | None = None
        self._comparing = Comparing()
        self._has_module_tree = False
        self._announcing_tree = threading.Lock()

    def open(self, spec: ask.ModelSpec) -> None:
        checkpoint = locate(spec, self._report)
        self._preview(checkpoint)
        self._announce(IMPORTING)
        quick_start.import_libraries()
        from explorer.engine.loading import Loader

        loader = Loader(checkpoint, self._report)
        self._model = loader.outline
        with self._announcing_tree:
            self._has_module_tree = True
            self._announce(self._model.tree())
        self._announce(self._model.settings())
        catalogue.remember(spec.name)

        self._announce(Progress("loading", "the tokenizer"))
        self._adopt(loader.unloaded)
        self._adopt(loader.load())
        self._announce(self._model.tree())  # now with each tensor's device
        self._announce(Progress("ready"))

    def _adopt(self, model: "Model") -> None:
        self._model = model
        self._announce(model.info())
        self._announce(model.report)
        if not isinstance(model.reader_or_problem, ExplorerError):
            self._provisional = None

    def _report(self, progress: Progress) -> None:
        """Holds a large download back until the user allows it."""
        if (progress.total_bytes or 0) > ASK_ABOVE_BYTES and not self.download_allowed.is_set():
            self._announce(Progress("asking", progress.subject, total_bytes=progress.total_bytes))
            self.download_allowed.wait()
        self._announce(progress)

    def _preview(self, checkpoint: Checkpoint) -> None:
        """What the files give at once, for the seconds that torch takes to import."""
        if checkpoint.model.on_hub and not checkpoint.model.local_weights():
            # Headers on the hub take a request for each shard, which nothing else should wait for.
            threading.Thread(target=self._preview_tree, args=[checkpoint], daemon=True).start()
        elif local_safetensors(checkpoint.model):
            self._preview_tree(checkpoint)
        self._provisional = provisional_reader(checkpoint.tokenizer.folder)
        if self._provisional:
            classes = str(files.read_json(checkpoint.model.folder / files.CONFIG).get("architectures")).strip("[']")
            task = checkpoint.spec.task or task_named_by(classes)
            self._announce(ModelInfo(sample_prompt(self._provisional, task), provisional=True))
        self._announce(stored_settings(checkpoint.model))

    def _preview_tree(self, checkpoint: Checkpoint) -> None:
        with suppress(ExplorerError):
            tree = stored_tree(checkpoint)
            with self._announcing_tree:
                if not self._has_module_tree:
                    self._announce(tree)

    def answer_quickly(self, question: ask.QuickQuestion) -> Answer:
        match question:
            case ask.AskSource():
                return self._opened().source(question.module)
            case ask.AskVocabulary():
                return self._reader(question.provisional).vocabulary()
            case ask.AskTokens():
                return self._read(question)[1]
            case ask.AskSteps():
                reader, reading = self._read(question.text)
                return reader.stretch(reading, question.start, question.end)
            case ask.AskEdit():
                return with_token(self._opened().reader, question.text.prompt, question.position, question.id)
            case ask.AskWord():
                reader, reading = self._read(question.text)
                return reader.inside_word(reading, question.position)
            case _:
                assert_never(question)

    def _reader(self, provisional: bool) -> Reader:
        return (self._provisional if provisional else None) or self._opened().reader

    def _read(self, question: ask.AskTokens) -> tuple[Reader, Reading]:
        """The latest is kept for the questions about its parts."""
        if self._reading is None or self._reading[0] != question:
            reader = self._reader(question.provisional)
            self._reading = question, reader, reader.read(question.prompt, "cut")
        return self._reading[1:]

    def answer(self, question: ask.WeightsQuestion, still_wanted: Callable[[], bool], watcher: Watcher) -> Job[Answer]:
        """Generation is one step, inside transformers' own loop, so what it has so far goes to the `watcher`."""
        if isinstance(question, ask.AskTensor):
            yield self._opened().tensor(question.name, question.rows, question.columns)
            return
        if isinstance(question, ask.CompareQuestion):
            run_of = partial(self._run_for, still_wanted=still_wanted)
            yield from self._comparing.answer(self._opened(), question, run_of, still_wanted, watcher)
            return
        run = self._run_for(question.run, still_wanted)
        match question:
            case ask.AskAttentionShape():
                yield run.attending(question.kind).shape()
            case ask.AskAttention():
                yield from run.attending(question.head.kind).weights(question.head, question.position, question.key)
            case ask.AskAttentionMap():
                most = question.rows, question.columns
                yield from run.attending(question.head.kind).map(question.head, most, question.window)
            case ask.AskArithmetic():
                yield run.arithmetic(question.layer, question.head, question.position, question.key, kind=question.kind)
            case ask.AskHeads():
                yield from run.attending(question.kind).heads(question.link)
            case ask.AskThumbnails():
                yield from run.attending(question.kind).thumbnails((question.rows, question.columns))
            case ask.AskPrediction():
                writer = run.writer(question.sampling) if question.sampling else None
                yield run.output.predict(question.position, question.top, question.tracked, writer)
            case ask.AskMasks():
                yield run.output.predict(None, question.top)
            case ask.AskOutputText():
                yield run.output.readout.output_text()
            case ask.AskScores():
                yield from run.output.scores(question.tracked)
            case ask.AskEndings():
                yield from run.ranking(question.endings)
            case ask.AskGeneration():
                yield run.writer(question.sampling).write(question.count, _CANDIDATES_PER_STEP, question.drawn, watcher)
            case ask.AskLens():
                yield run.output.lens(question.position, question.top, question.tracked)
            case ask.AskLensGrid():
                yield from run.output.lens_grid(question.start, question.end)
            case ask.AskCauses():
                aim = question.position, question.target, question.versus
                yield from run.finding_causes(question.method, *aim, question.baseline, question.parts)
            case ask.AskActivity():
                yield run.activity(question.module, question.position, question.layer)
            case ask.AskEmbedding():
                yield run.embedding(question.position)
            case ask.AskSimilarity():
                yield run.similarity(question.layer, question.start, question.end)
            case ask.AskFault():
                yield run.first_fault()
            case _:
                assert_never(question)

    def _opened(self) -> "Model":
        if self._model is None:
            raise ExplorerError("The model hasn't opened.")
        return self._model

    def _run_for(self, id: ask.RunId, still_wanted: Callable[[], bool]) -> "Run":
        if self._run is None or self._run.id != id:
            self._comparing.forget_runs_but(id)
            if self._run and not self._run.reusable_for(id):
                self._run = None  # frees its tensors before the next run needs the room
            started = time.perf_counter()
            self._run = self._opened().run_ids(id, still_wanted, self._run)
            self.run_seconds = time.perf_counter() - started
        return self._run
