"""What a command's picture is drawn with."""

from collections.abc import Callable
from functools import singledispatch
from typing import TypeVar

from explorer.drawing.lines import Line
from explorer.records.base import Record
from explorer.records.questions import Question

R = TypeVar("R", bound=Record)


class Canvas:
    def __init__(self, ask: Callable[[Question], Record], width: int, colours: str | None) -> None:
        self._ask, self.width, self.colours = ask, width, colours
        self.answers: list[Record] = []
        """Their notes go under the picture."""

    def ask(self, question: Question, kind: type[R]) -> R:
        """A picture asks for just what it shows, which of a long text is far less than the whole result."""
        self.answers.append(record := self._ask(question))
        assert isinstance(record, kind)
        return record


@singledispatch
def picture(question: Question, canvas: Canvas) -> list[Line]:
    """An analysis's `draw` module registers a function for each of its commands, with `@picture.register`."""
    raise NotImplementedError(type(question).__name__)
