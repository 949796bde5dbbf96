"""Serves one client. What needs no weights is answered on a thread of its own, so typing never waits for the model."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from msgspec import structs

from explorer.errors import Abandoned, FilesChanged, message_of
from explorer.records.base import Record
from explorer.records.inputs import RunId
from explorer.records.model import sample_in
from explorer.records.questions import AllowDownload, Question, run_of
from explorer.records.status import Failure, Farewell, Progress, Waiting
from explorer.runtime import turn
from explorer.runtime.jobs import Job, finished
from explorer.service.ask import ask
from explorer.service.channel import Channel
from explorer.service.context import Context, throttled
from explorer.service.host import Host
from explorer.service.lane import Lane
from explorer.service.protocol import FirstRun, Named, Reply, question_in, reply_frame

_SECONDS_BETWEEN_LOOKS_AT_FILES = 1
_DONE_BEFORE_THE_APP = 64


class Connection:
    def __init__(self, host: Host, channel: Channel, folder: Path | None = None, watches_files: bool = True) -> None:
        """One that `watches_files` ends when the model's are overwritten."""
        self._host, self._channel, self._context = host, channel, Context(host, folder)
        self._watches_files = watches_files
        self._quick, self._runs = Lane(), Lane()
        self._jobs: dict[Question, Job[Record]] = {}
        self._has_asked = False

    def serve(self, first: Callable[[], None] = lambda: None) -> None:
        """Until the client has gone. The model runs on this thread, after `first`."""
        for task in (self._listen, self._serve_quick, self._watch_files):
            threading.Thread(target=task, daemon=True).start()
        with self._host.telling(partial(self._send, None)):
            first()
            self._host.settled.wait()
            for question in self._runs:
                with self._host.turn():
                    self._take_step(question)
        with self._host.turn():
            self._jobs, self._context = {}, Context(self._host)
            self._host.tidy()

    def anticipate(self, first: FirstRun | None) -> None:
        """Makes the run that the client is about to ask for."""
        if first is None or not self._host.settled.is_set():
            return

        def is_wanted() -> bool:
            return not self._channel.closed.is_set() and (not self._has_asked or self._wants(run))

        with self._host.turn(), suppress(Exception, Abandoned):  # the client's own question will meet the same problem
            from explorer.models.devices import cores

            prompt = first.given.prompt
            prompt = sample_in(prompt, self._host.model.info().sample) if first.uses_sample else prompt
            encoding = self._context.encoding(structs.replace(first.given, prompt=prompt))
            run = RunId.of(encoding.input, first.given.edits)
            with turn.process_wide(partial(cores.sparing, 1 if len(run.ids) <= _DONE_BEFORE_THE_APP else 0)):
                replace(self._context, still_wanted=is_wanted).run_for(run, hints=encoding.notes)

    def _take_step(self, question: Question) -> None:
        """Whichever question is first gets the next step, so a long job waits while the cursor's are answered."""
        self._jobs = {other: job for other, job in self._jobs.items() if other in self._runs.wanted}
        job = self._jobs.pop(question, None) or ask(question, self._context_for(question))
        answer = None
        with suppress(Abandoned):
            answer = self._or_failure(partial(next, job))
            if answer is None or answer.is_partial:
                self._jobs[question] = job
            else:
                self._runs.done(question)
        del job
        if not self._runs.wanted:
            self._jobs = {}
            self._host.tidy()
        if answer is not None and self._files_are_as_read():
            self._send(question, answer)

    def _context_for(self, question: Question) -> Context:
        def send(so_far: Record) -> None:
            if self._files_are_as_read():
                self._send(question, so_far)

        def watch(so_far: Callable[[], Record]) -> None:
            if question not in self._runs.wanted:
                raise Abandoned
            now_and_then(so_far)

        def report(progress: Progress) -> None:
            if question not in self._runs.wanted:
                raise Abandoned
            send(Waiting(progress))

        now_and_then, still_wanted = throttled(send), partial(self._wants, run_of(question))
        return replace(self._context, still_wanted=still_wanted, watch=watch, report=report)

    def _wants(self, run: RunId | None) -> bool:
        return any(run_of(question) == run for question in self._runs.wanted)

    def _serve_quick(self) -> None:
        for question in self._quick:
            answer = self._or_failure(partial(finished, ask(question, self._context)))
            self._quick.done(question)
            if answer is not None:
                self._send(question, answer)

    def _listen(self) -> None:
        try:
            for named in self._channel.messages(list[Named]):
                questions = list(map(question_in, named))
                self._quick.replace([question for question in questions if question.is_quick])
                self._runs.replace([one for one in questions if not (one.is_quick or one == AllowDownload())])
                self._has_asked |= bool(self._runs.wanted)
                if AllowDownload() in questions:
                    self._host.download_allowed.set()
        finally:
            self._quick.close()
            self._runs.close()

    def _watch_files(self) -> None:
        while not self._channel.closed.wait(_SECONDS_BETWEEN_LOOKS_AT_FILES):
            self._files_are_as_read()

    def _files_are_as_read(self) -> bool:
        try:
            if self._watches_files:
                self._context.check_files()
        except FilesChanged as error:
            self._send(None, Farewell(message_of(error)))
            return False
        return True

    def _send(self, question: Question | None, answer: Record) -> None:
        self._channel.send(reply_frame(Reply(question, answer, self._context.kept.run_seconds, self._host.memory)))
        if isinstance(answer, Farewell):
            self._channel.finish()
            self._runs.close()

    def _or_failure(self, compute: Callable[[], Record | None]) -> Record | None:
        try:
            return compute()
        except Exception as error:
            self._host.check_device(error)
            return Failure.of(error)
