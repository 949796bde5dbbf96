"""Work that takes long, in steps short enough for other questions to be answered between them."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

R = TypeVar("R")

Job: TypeAlias = Iterator[R | None]
"""Yields None after a step with nothing new to show. The last thing that it yields is the whole answer."""

_SECONDS_BETWEEN_INSTALMENTS = 0.2


between_steps: ContextVar[Callable[[], None]] = ContextVar("between_steps", default=lambda: None)
"""How a thread that runs whole jobs lets others have the model."""


def finished(job: Job[R]) -> R:
    answer, pause = None, between_steps.get()
    for answer in job:  # noqa: B007
        pause()
    assert answer is not None
    return answer


def in_instalments(progress: Iterable[int], so_far: Callable[[], R]) -> Job[R]:
    """What there is, now and then, if the work has got further. Quick work gives only its whole answer."""
    shown, due = None, time.monotonic() + _SECONDS_BETWEEN_INSTALMENTS
    for reached in progress:
        if reached == shown or time.monotonic() < due:
            yield None
        else:
            yield so_far()
            shown, due = reached, time.monotonic() + _SECONDS_BETWEEN_INSTALMENTS
    yield so_far()
