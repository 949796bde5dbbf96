"""Serves one client. Texts are tokenized on a thread of their own, so typing never waits for the model."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from explorer.errors import Abandoned, ExplorerError, summarise
from explorer.records import codec
from explorer.records.questions import AskTokens, ModelSpec, Question, RunQuestion
from explorer.records.status import Failure
from explorer.worker.host import Host
from explorer.worker.lane import Lane
from explorer.worker.protocol import LENGTH, Answer, Reply, frame


class Server:
    def __init__(self, connection: socket.socket, on_disconnect: Callable[[], None]) -> None:
        self._connection, self._incoming = connection, connection.makefile("rb")
        self._on_disconnect = on_disconnect
        self._sending = threading.Lock()
        self._host = Host(partial(self._send, None))
        self._texts: Lane[AskTokens] = Lane()
        self._runs: Lane[RunQuestion] = Lane()

    def open(self) -> None:
        spec = self._receive(ModelSpec)
        threading.Thread(target=self._listen, daemon=True).start()
        threading.Thread(target=self._serve_texts, daemon=True).start()
        try:
            self._host.open(spec)
        except Exception as error:
            self._send(None, _failure(error))

    def serve_runs(self) -> None:
        while True:
            question = self._runs.first()
            with suppress(Abandoned):
                self._reply(question, partial(self._host.answer, question, partial(self._wants_run_of, question)))
                self._runs.done(question)

    def _wants_run_of(self, question: RunQuestion) -> bool:
        return any(other.run == question.run for other in self._runs.wanted)

    def _serve_texts(self) -> None:
        while True:
            question = self._texts.first()
            self._reply(question, partial(self._host.tokens, question))
            self._texts.done(question)

    def _listen(self) -> None:
        try:
            with suppress(EOFError, ConnectionError):
                while True:
                    questions = self._receive(list[Question])
                    self._texts.replace([question for question in questions if isinstance(question, AskTokens)])
                    self._runs.replace([question for question in questions if not isinstance(question, AskTokens)])
        finally:
            self._on_disconnect()

    def _receive(self, kind: Any) -> Any:
        header = self._incoming.read(LENGTH.size)
        if len(header) < LENGTH.size:
            raise EOFError
        return codec.unpack(self._incoming.read(*LENGTH.unpack(header)), kind)

    def _reply(self, question: Question, compute: Callable[[], Answer]) -> None:
        try:
            answer = compute()
        except Exception as error:
            answer = _failure(error)
        self._send(question, answer)

    def _send(self, question: Question | None, answer: Answer) -> None:
        message = frame(Reply(question, answer, self._host.run_seconds))
        with self._sending, suppress(ConnectionError):
            self._connection.sendall(message)


def _failure(error: Exception) -> Failure:
    return Failure(str(error) if isinstance(error, ExplorerError) else f"Unexpected error. {summarise(error)}")
