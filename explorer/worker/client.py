"""The app's connection to a worker."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import closing, suppress

from explorer.records import codec
from explorer.records.questions import Question
from explorer.records.status import Failure
from explorer.worker.process import WorkerProcess
from explorer.worker.protocol import LENGTH, Reply, frame


class Client:
    def __init__(self, process: WorkerProcess) -> None:
        self.process = process
        self.lost = False
        self._writer: asyncio.StreamWriter | None = None
        self._wanted: list[Question] = []

    def want(self, questions: list[Question]) -> None:
        """Replace the open questions. Never blocks."""
        if questions != self._wanted and self._writer and not self._writer.is_closing():
            self._wanted = questions
            self._writer.write(frame(questions))

    async def replies(self) -> AsyncIterator[Reply]:
        """Everything that the worker says. If it dies, the last reply says why."""
        reader, self._writer = await asyncio.open_connection(sock=self.process.socket)
        with closing(self._writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                (size,) = LENGTH.unpack(await reader.readexactly(LENGTH.size))
                reply: Reply = codec.unpack(await reader.readexactly(size), Reply)
                if not reply.answer.is_partial:
                    # The worker has struck it off too, so wanting it again must be said again.
                    self._wanted = [question for question in self._wanted if question != reply.question]
                yield reply
        self.lost = True
        reason = await asyncio.to_thread(self.process.stop)
        yield Reply(None, Failure(f"The process that holds the model {reason}."))
