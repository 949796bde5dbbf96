"""The app's conversation with whatever holds the model."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import closing, suppress

from explorer.records.questions import Question
from explorer.records.status import Farewell
from explorer.service.link import Link
from explorer.service.protocol import LENGTH, Reply, questions_frame, reply_in


class Client:
    def __init__(self, link: Link) -> None:
        self.link = link
        self._writer: asyncio.StreamWriter | None = None
        self._wanted: list[Question] = []

    def want(self, questions: list[Question]) -> None:
        """Replace the open questions. Never blocks."""
        if questions != self._wanted and self._writer and not self._writer.is_closing():
            self._wanted = questions
            self._writer.write(questions_frame(questions))

    async def replies(self) -> AsyncIterator[Reply]:
        """Everything that is said. The last is a farewell, and by then the model has been let go."""
        reader, self._writer = await asyncio.open_connection(sock=self.link.socket)
        farewell = None
        with closing(self._writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                (size,) = LENGTH.unpack(await reader.readexactly(LENGTH.size))
                reply = reply_in(await reader.readexactly(size))
                if isinstance(reply.answer, Farewell):
                    farewell = reply.answer
                    break
                if not reply.answer.is_partial:
                    # The worker has struck it off too, so wanting it again must be said again.
                    self._wanted = [question for question in self._wanted if question != reply.question]
                yield reply
        reason = await asyncio.to_thread(self.link.stop)
        yield Reply(None, farewell or Farewell(reason))
