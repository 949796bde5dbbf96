"""Turns the hub client's progress bars into Progress records."""

import time
from typing import Any

from huggingface_hub.utils.tqdm import tqdm

from explorer.records.status import Progress, Report

_REPORT_EVERY_SECONDS = 0.2


def metered_bar(subject: str, total: int, report: Report) -> Any:
    """A silent progress bar class. The client makes one for each file, and their bytes add up to `total`."""
    report(Progress("downloading", subject, 0, total))
    started = reported = time.monotonic()  # after that report, which may wait for the user
    # Xet storage counts bytes received apart from bytes written, and either can be ahead.
    counts = {"written": 0, "received": 0}

    def advance(kind: str, count: float | None) -> None:
        nonlocal reported
        counts[kind] += int(count or 0)
        done, now = min(max(counts.values()), total), time.monotonic()
        if done > 0 and now - reported >= _REPORT_EVERY_SECONDS:
            reported = now
            # The first few bytes say more about the wait for an answer than about the speed.
            left = (now - started) * (total - done) / done if done >= min(total / 10, 1e6) else None
            report(Progress("downloading", subject, done, total, left))

    class Bar(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": True})  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            advance("written", n)

        def update_transfer(self, n: float | None = 1) -> None:
            advance("received", n)

        def set_transfer_postfix_str(self, *_: Any, **__: Any) -> None:
            return None

    return Bar
