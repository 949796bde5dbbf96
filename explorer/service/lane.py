"""A queue of open questions, which the client can replace at any moment."""

import threading
from collections.abc import Iterator, Sequence

from explorer.records.questions import Question


class Lane:
    def __init__(self) -> None:
        self.wanted: Sequence[Question] = ()
        self._is_closed = False
        self._changed = threading.Condition()

    def replace(self, questions: Sequence[Question]) -> None:
        with self._changed:
            self.wanted = () if self._is_closed else questions
            self._changed.notify()

    def close(self) -> None:
        self._is_closed = True
        self.replace(())

    def __iter__(self) -> Iterator[Question]:
        """Waits for each first question. It stays wanted until it is `done`, so one that is abandoned comes again."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self.wanted or self._is_closed)
                if not (wanted := self.wanted):
                    return
            yield wanted[0]

    def done(self, question: Question) -> None:
        with self._changed:
            self.wanted = [other for other in self.wanted if other != question]
