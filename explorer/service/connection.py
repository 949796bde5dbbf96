"""Serves one app. What needs no weights is answered on a thread of its own, so typing never waits for the model."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from explorer.errors import Abandoned, FilesChanged, Unavailable, message_of
from explorer.records.inputs import RunId
from explorer.records.questions import AllowDownload, Question, QuickQuestion, WeightsQuestion, run_of
from explorer.records.state import State
from explorer.records.status import Failure, Farewell
from explorer.runtime.jobs import Job
from explorer.service.answerer import Answerer
from explorer.service.channel import Channel
from explorer.service.host import Host
from explorer.service.lane import Lane
from explorer.service.protocol import Answer, Reply

# On a small machine, drawing each update takes a core from the model.
_SECONDS_BETWEEN_UPDATES = 0.3
_SECONDS_BETWEEN_LOOKS_AT_FILES = 1


class Connection:
    def __init__(self, host: Host, channel: Channel, folder: Path | None = None) -> None:
        self._host, self._channel, self._answerer = host, channel, Answerer(host, folder)
        self._quick: Lane[QuickQuestion] = Lane()
        self._runs: Lane[WeightsQuestion] = Lane()
        self._jobs: dict[WeightsQuestion, Job[Answer]] = {}
        self._has_asked = False

    def serve(self, first: Callable[[], None] = lambda: None) -> None:
        """Until the client has gone. The model runs on this thread, after `first`."""
        for task in (self._listen, self._serve_quick, self._watch_files):
            threading.Thread(target=task, daemon=True).start()
        with self._host.telling(partial(self._send, None)):
            first()
            self._host.settled.wait()
            for question in self._runs:
                with self._host.turn:
                    self._take_step(question)
        with self._host.turn:
            self._jobs, self._answerer = {}, Answerer(self._host, None)
            self._host.tidy()

    def anticipate(self, state: State | None) -> None:
        """Makes the run that the app is about to ask for."""
        if state is None or state.view in ("model", "tokens") or not self._host.settled.is_set():
            return
        with self._host.turn, suppress(Exception, Abandoned):  # the app's own question will meet the same problem
            self._answerer.prepare(
                state, lambda run: not self._channel.closed.is_set() and (not self._has_asked or self._wants(run))
            )

    def _take_step(self, question: WeightsQuestion) -> None:
        """Whichever question is first gets the next step, so a long job waits while the cursor's are answered."""
        self._jobs = {other: job for other, job in self._jobs.items() if other in self._runs.wanted}
        job = self._jobs.pop(question, None) or self._answerer.answer(
            question, partial(self._wants, run_of(question)), self._watcher(question)
        )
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

    def _watcher(self, question: WeightsQuestion) -> Callable[[Callable[[], Answer]], None]:
        due = 0.0

        def watch(so_far: Callable[[], Answer]) -> None:
            nonlocal due
            if question not in self._runs.wanted:
                raise Abandoned
            if time.monotonic() >= due and self._files_are_as_read():
                self._send(question, so_far())
                due = time.monotonic() + _SECONDS_BETWEEN_UPDATES

        return watch

    def _wants(self, run: RunId | None) -> bool:
        return any(run_of(question) == run for question in self._runs.wanted)

    def _serve_quick(self) -> None:
        for question in self._quick:
            answer = self._or_failure(partial(self._answerer.answer_quickly, question))
            self._quick.done(question)
            if answer is not None:
                self._send(question, answer)

    def _listen(self) -> None:
        try:
            for questions in self._channel.messages(list[Question]):
                self._quick.replace([question for question in questions if isinstance(question, QuickQuestion)])
                self._runs.replace([question for question in questions if isinstance(question, WeightsQuestion)])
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
            self._answerer.check_files()
        except FilesChanged as error:
            self._send(None, Farewell(message_of(error)))
            return False
        return True

    def _send(self, question: Question | None, answer: Answer) -> None:
        self._channel.send(Reply(question, answer, self._answerer.run_seconds, self._host.memory))
        if isinstance(answer, Farewell):
            self._channel.finish()
            self._runs.close()

    def _or_failure(self, compute: Callable[[], Answer | None]) -> Answer | None:
        try:
            return compute()
        except Exception as error:
            self._host.check_device(error)
            return Failure(message_of(error), isinstance(error, Unavailable))
