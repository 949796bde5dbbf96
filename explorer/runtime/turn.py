"""One thread at a time runs a model, since our hooks and patches are visible to all. Long work can give way."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field

Change = Callable[[], AbstractContextManager[object]]

_SLICE_SECONDS = 0.3


@dataclass(eq=False)
class Turn:
    thread: int = field(default_factory=threading.get_ident)
    may_give_way: Callable[[], bool] = lambda: False
    set_aside: Change = nullcontext
    """Leaves the model to another thread for a while."""
    changes: list[tuple[Change, ExitStack]] = field(default_factory=list)
    has_given_way: bool = False
    began: float = 0


_queue: list[Turn] = []
"""The first is running."""
_moved = threading.Condition()


@contextmanager
def taken() -> Iterator[Turn]:
    """First come, first served. A thread that has its turn can take it again."""
    if turn := _own():
        yield turn
        return
    turn = Turn()
    try:
        _go_to_the_back(turn)
        yield turn
    finally:
        with _moved:
            _leave(turn)


@contextmanager
def process_wide(change: Change) -> Iterator[None]:
    """Enters a context that all threads would see, and leaves it for as long as this one gives way."""
    with taken() as turn, ExitStack() as entered:
        entered.enter_context(change())
        turn.changes.append((change, entered))
        try:
            yield
        finally:
            turn.changes.pop()


@contextmanager
def uninterrupted() -> Iterator[None]:
    with taken() as turn:
        before, turn.may_give_way = turn.may_give_way, lambda: False
        try:
            yield
        finally:
            turn.may_give_way = before


def give_way() -> None:
    """To new work at once, since most is short. Long works share the time in slices."""
    if len(_queue) < 2 or not (turn := _own()):
        return
    if all(other.has_given_way for other in _queue[1:]) and time.monotonic() < turn.began + _SLICE_SECONDS:
        return
    if not turn.may_give_way():
        return
    turn.has_given_way = True
    for _, entered in reversed(turn.changes):
        entered.close()
    with turn.set_aside():
        _go_to_the_back(turn)
    for change, entered in turn.changes:
        entered.enter_context(change())


def _own() -> Turn | None:
    return next((turn for turn in _queue[:1] if turn.thread == threading.get_ident()), None)


def _go_to_the_back(turn: Turn) -> None:
    with _moved:
        _leave(turn)
        _queue.append(turn)
        _moved.wait_for(lambda: _queue[0] is turn)
    turn.began = time.monotonic()


def _leave(turn: Turn) -> None:
    if turn in _queue:
        _queue.remove(turn)
        _moved.notify_all()
