"""A queue of open questions, which the client can replace at any moment."""

import threading
from collections.abc import Sequence
from typing import Generic, TypeVar

Q = TypeVar("Q")


class Lane(Generic[Q]):
    def __init__(self) -> None:
        self.wanted: Sequence[Q] = ()
        self._changed = threading.Condition()

    def replace(self, questions: Sequence[Q]) -> None:
        with self._changed:
            self.wanted = questions
            self._changed.notify()

    def first(self) -> Q:
        """Waits for a question. It stays wanted until it is `done`, so an abandoned one can be taken up again."""
        with self._changed:
            return self._changed.wait_for(lambda: self.wanted)[0]

    def done(self, question: Q) -> None:
        with self._changed:
            self.wanted = [other for other in self.wanted if other != question]
