"""Work that takes long, in steps short enough for other questions to be answered between them."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import TypeAlias, TypeVar

R = TypeVar("R")

Job: TypeAlias = Iterator[R | None]
"""Yields None after a step with nothing new to show. The last thing that it yields is the whole answer."""

_SECONDS_BETWEEN_INSTALMENTS = 0.2


def finished(job: Job[R]) -> R:
    (answer,) = deque(job, maxlen=1)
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


def result_of(job: Job[R]) -> Generator[None, None, R]:
    """For a job within a job: `whole = yield from result_of(inner)` takes its steps, and shows none of its parts."""
    answer = None
    for answer in job:  # noqa: B007
        yield None
    assert answer is not None
    return answer
