"""Answers one client's questions with whatever has loaded, and keeps its latest text and run."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, assert_never

from explorer.inputs.editing import with_token
from explorer.inputs.tokenizer import Reader
from explorer.records import inputs
from explorer.records import questions as ask
from explorer.records.model import sample_in
from explorer.records.state import State
from explorer.records.tokens import Encoding
from explorer.runtime.jobs import Job
from explorer.service.comparing import Comparing, Watcher
from explorer.service.host import Host
from explorer.service.protocol import Answer

if TYPE_CHECKING:
    from explorer.runtime.run import Run

_CANDIDATES_PER_STEP = 10
_DONE_BEFORE_THE_APP = 64


class Answerer:
    def __init__(self, host: Host, folder: Path | None) -> None:
        """`folder` is the client's working folder, where that isn't ours."""
        self.run_seconds: float | None = None
        self._host, self._comparing = host, Comparing(folder)
        self._encoding: tuple[ask.AskTokens, Reader, Encoding] | None = None
        self._run: Run | None = None

    def check_files(self) -> None:
        self._host.check_files()
        self._comparing.check_files()

    def prepare(self, state: State, is_wanted: Callable[[inputs.RunId], bool]) -> None:
        prompt = sample_in(state.prompt, self._host.model.info().sample) if state.uses_sample else state.prompt
        run = self._read(ask.AskTokens(prompt, provisional=False))[1].run
        from explorer.models.devices import cores

        with cores.sparing(1 if len(run.ids) <= _DONE_BEFORE_THE_APP else 0):
            self._run_for(run, partial(is_wanted, run))

    def answer_quickly(self, question: ask.QuickQuestion) -> Answer:
        match question:
            case ask.AskSource():
                return self._host.model.source(question.module)
            case ask.AskVocabulary():
                return self._host.reader(question.provisional).vocabulary()
            case ask.AskTokens():
                return self._read(question)[1]
            case ask.AskSteps():
                reader, encoding = self._read(question.text)
                return reader.stretch(encoding, question.start, question.end)
            case ask.AskEdit():
                return with_token(self._host.model.reader, question.text.prompt, question.position, question.id)
            case ask.AskWord():
                reader, encoding = self._read(question.text)
                return reader.inside_word(encoding, question.position)
            case _:
                assert_never(question)

    def _read(self, question: ask.AskTokens) -> tuple[Reader, Encoding]:
        """The latest is kept for the questions about its parts."""
        if (kept := self._encoding) is None or kept[0] != question:
            reader = self._host.reader(question.provisional)
            self._encoding = kept = question, reader, reader.read(question.prompt, "cut")
        return kept[1:]

    def answer(self, question: ask.WeightsQuestion, still_wanted: Callable[[], bool], watcher: Watcher) -> Job[Answer]:
        """Generation is one step, inside transformers' own loop, so what it has so far goes to the `watcher`."""
        if isinstance(question, ask.AskToSave):
            if isinstance(inner := question.question, ask.AskTokens):
                reader, encoding = self._read(inner)
                yield reader.every_step(encoding)
            else:
                yield from self.answer(inner, still_wanted, watcher)
            return
        if isinstance(question, ask.AskTensor):
            yield self._host.model.tensor(question.name, question.rows, question.columns)
            return
        if isinstance(question, ask.CompareQuestion):
            run_of = partial(self._run_for, still_wanted=still_wanted)
            yield from self._comparing.answer(self._host.model, question, run_of, still_wanted, watcher)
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
                generator = run.generator(question.sampling) if question.sampling else None
                yield run.output.predict(question.position, question.top, question.tracked, generator)
            case ask.AskMasks():
                yield run.output.predict(None, question.top)
            case ask.AskOutputText():
                yield run.output.readout.output_text()
            case ask.AskScores():
                yield from run.output.scores(question.tracked)
            case ask.AskEndings():
                yield from run.ranking(question.endings)
            case ask.AskGeneration():
                yield run.generator(question.sampling).write(
                    question.count, _CANDIDATES_PER_STEP, question.drawn, watcher
                )
            case ask.AskLens():
                yield run.output.lens(question.position, question.top, question.tracked)
            case ask.AskLensGrid():
                yield from run.output.lens_grid(question.start, question.end)
            case ask.AskCauses():
                yield from run.finding_causes(question.method, question.aim, question.baseline, question.parts)
            case ask.AskActivity():
                yield run.activity(question.module, question.position, question.layer)
            case ask.AskEmbedding():
                yield run.embedding(question.position)
            case ask.AskSimilarity():
                yield run.similarity(question.layer, question.start, question.end)
            case ask.AskNonFinite():
                yield run.first_fault()
            case _:
                assert_never(question)

    def _run_for(self, id: inputs.RunId, still_wanted: Callable[[], bool]) -> "Run":
        if self._run is None or self._run.id != id:
            self._comparing.forget_runs_but(id)
            if self._run and not self._run.reusable_for(id):
                self._run = None  # frees its tensors before the next run needs the room
            started = time.perf_counter()
            self._run = self._host.model.run_ids(id, still_wanted, self._run)
            self.run_seconds = time.perf_counter() - started
        return self._run
