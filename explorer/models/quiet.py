"""Keeps transformers' progress bars and reports off the terminal."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import transformers

from explorer.errors import ExplorerError, summarise
from explorer.models.meta_device import QuickMetaOperations


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        # Its table of unused and missing tensors says what we take from the loading info.
        if "LOAD REPORT" not in record.getMessage():
            self.messages.append(" ".join(record.getMessage().split()))


@contextmanager
def quietly_loading(what: str) -> Iterator[list[str]]:
    """Yields the list that its warnings go to, and turns a failure into a message about `what`."""
    try:
        with quietly() as messages, QuickMetaOperations():
            yield messages
    except ExplorerError:
        raise
    except Exception as error:
        raise ExplorerError(f"Can't load {what}. {summarise(error)}") from error


@contextmanager
def quietly() -> Iterator[list[str]]:
    logger, collector = logging.getLogger("transformers"), _Collector()
    before = logger.handlers, logger.level, logger.propagate
    had_bars = transformers.utils.logging.is_progress_bar_enabled()
    logger.handlers, logger.propagate = [collector], False
    logger.setLevel(logging.WARNING)
    transformers.utils.logging.disable_progress_bar()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield collector.messages
    finally:
        logger.handlers, level, logger.propagate = before
        logger.setLevel(level)
        if had_bars:
            transformers.utils.logging.enable_progress_bar()
