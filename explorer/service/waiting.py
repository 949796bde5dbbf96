"""Asks a question and waits for its whole answer, as a command does: in this process, or over a server's socket."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from explorer.errors import Fatal
from explorer.records.base import Record
from explorer.records.inputs import ModelSpec
from explorer.records.questions import Question
from explorer.records.status import Failure, Farewell, Progress, Waiting
from explorer.service.link import SECONDS_BETWEEN_LOOKS, Link
from explorer.service.protocol import Reply, questions_frame, read_frame, reply_in

Tell = Callable[[Question | None, Record], None]
"""Gets each partial answer, and without a question the model's progress in opening."""

Ask = Callable[[Question], Record]


def ask_here(spec: ModelSpec, tell: Tell) -> Ask:
    from explorer.models.checkpoint.locate import locate
    from explorer.service.ask import ask
    from explorer.service.context import Context, throttled
    from explorer.service.sources import CommandFiles

    def report(progress: Progress) -> None:
        tell(None, Waiting(progress))

    context = Context(CommandFiles(locate(spec, report), report), report=report)

    def whole_answer(question: Question) -> Record:
        for record in ask(question, replace(context, watch=throttled(partial(tell, question)))):
            if record and record.is_partial:
                tell(question, record)
        assert record is not None
        return record

    return whole_answer


def ask_server(link: Link, tell: Tell, say: Callable[[str], None], meanwhile: Callable[[], None]) -> Ask:
    """`say` is told if the server is suspended. `meanwhile` is called each time that the model has been set to work."""
    incoming = link.socket.makefile("rb")

    def replies() -> Iterator[Reply]:
        with suppress(EOFError, ConnectionError):
            while True:
                reply = reply_in(read_frame(incoming))
                if isinstance(reply.answer, Farewell):
                    raise Fatal(f"{reply.answer.message} Run the command again.")
                if isinstance(reply.answer, Failure):
                    raise reply.answer.as_error()
                yield reply
        raise Fatal("The server ended before it had answered. Run the command again.")

    @_reporting_suspension(link, say)
    def whole_answer(question: Question) -> Record:
        with suppress(ConnectionError):  # what the server said last has the reason
            link.socket.sendall(questions_frame([question]))
        if not question.is_quick:
            meanwhile()
        answers = (reply.answer for reply in replies() if reply.question)
        while (record := next(answers)).is_partial:
            tell(question, record)
        return record

    with _reporting_suspension(link, say):
        for progress in (reply.answer for reply in replies() if isinstance(reply.answer, Progress)):
            if progress.stage == "ready":
                break
            tell(None, Waiting(progress))
    return whole_answer


@contextmanager
def _reporting_suspension(link: Link, say: Callable[[str], None]) -> Iterator[None]:
    """From a thread, since the wait can be in the middle of sending or of reading a message."""
    done = threading.Event()

    def watch() -> None:
        before = ""
        while not done.wait(SECONDS_BETWEEN_LOOKS):
            if (suspension := link.suspension()) and not before:
                say(suspension)
            before = suspension

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()
