"""Serves one client. What needs no weights is answered on a thread of its own, so typing never waits for the model."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from explorer.engine.jobs import Job
from explorer.errors import Abandoned, ExplorerError, summarise
from explorer.records import codec
from explorer.records.questions import AllowDownload, ModelSpec, Question, QuickQuestion, WeightsQuestion, run_of
from explorer.records.status import Failure
from explorer.worker.host import Host
from explorer.worker.lane import Lane
from explorer.worker.protocol import LENGTH, Answer, Reply, frame

# On a small machine, drawing each update takes a core from the model.
_SECONDS_BETWEEN_UPDATES = 0.3


class Server:
    def __init__(self, connection: socket.socket, on_disconnect: Callable[[], None]) -> None:
        self._connection, self._incoming = connection, connection.makefile("rb")
        self._on_disconnect = on_disconnect
        self._sending = threading.Lock()
        self._host = Host(partial(self._send, None))
        self._quick: Lane[QuickQuestion] = Lane()
        self._runs: Lane[WeightsQuestion] = Lane()
        self._jobs: dict[WeightsQuestion, Job[Answer]] = {}

    def open(self) -> None:
        spec = self._receive(ModelSpec)
        threading.Thread(target=self._listen, daemon=True).start()
        threading.Thread(target=self._serve_quick, daemon=True).start()
        try:
            self._host.open(spec)
        except Exception as error:
            self._send(None, _failure(error))

    def serve_runs(self) -> None:
        while True:
            self._take_step(self._runs.first())

    def _take_step(self, question: WeightsQuestion) -> None:
        """Whichever question is first gets the next step, so a long job waits while the cursor's are answered."""
        self._jobs = {other: job for other, job in self._jobs.items() if other in self._runs.wanted}
        job = self._jobs.pop(question, None) or self._host.answer(
            question, partial(self._wants_run_of, question), self._watcher(question)
        )
        with suppress(Abandoned):
            answer = self._reply(question, partial(next, job))
            if answer is None or answer.is_partial:
                self._jobs[question] = job
            else:
                self._runs.done(question)

    def _watcher(self, question: WeightsQuestion) -> Callable[[Callable[[], Answer]], None]:
        due = 0.0

        def watch(so_far: Callable[[], Answer]) -> None:
            nonlocal due
            if question not in self._runs.wanted:
                raise Abandoned
            if time.monotonic() >= due:
                self._send(question, so_far())
                due = time.monotonic() + _SECONDS_BETWEEN_UPDATES

        return watch

    def _wants_run_of(self, question: WeightsQuestion) -> bool:
        return any(run_of(other) == run_of(question) for other in self._runs.wanted)

    def _serve_quick(self) -> None:
        while True:
            question = self._quick.first()
            self._reply(question, partial(self._host.answer_quickly, question))
            self._quick.done(question)

    def _listen(self) -> None:
        try:
            with suppress(EOFError, ConnectionError):
                while True:
                    questions = self._receive(list[Question])
                    self._quick.replace([question for question in questions if isinstance(question, QuickQuestion)])
                    self._runs.replace([question for question in questions if isinstance(question, WeightsQuestion)])
                    if AllowDownload() in questions:
                        self._host.download_allowed.set()
        finally:
            self._on_disconnect()

    def _receive(self, kind: Any) -> Any:
        header = self._incoming.read(LENGTH.size)
        if len(header) < LENGTH.size:
            raise EOFError
        return codec.unpack(self._incoming.read(*LENGTH.unpack(header)), kind)

    def _reply(self, question: Question, compute: Callable[[], Answer | None]) -> Answer | None:
        try:
            answer = compute()
        except Exception as error:
            answer = _failure(error)
        if answer is not None:
            self._send(question, answer)
        return answer

    def _send(self, question: Question | None, answer: Answer) -> None:
        message = frame(Reply(question, answer, self._host.run_seconds))
        with self._sending, suppress(ConnectionError):
            self._connection.sendall(message)


def _failure(error: Exception) -> Failure:
    return Failure(str(error) if isinstance(error, ExplorerError) else f"Unexpected error. {summarise(error)}")
