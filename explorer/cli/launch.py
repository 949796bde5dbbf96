"""Starts the app."""

import gc
import os
import sys

from explorer.records.state import State
from explorer.worker.process import WorkerProcess


def has_terminal(text_given: bool) -> bool:
    if not sys.stdout.isatty():
        return False
    if text_given and not sys.stdin.isatty():
        # The text may have come through standard input, so the keys must come straight from the terminal.
        try:
            os.dup2(os.open("/dev/tty", os.O_RDONLY), sys.stdin.fileno())
        except OSError:
            return False
    return sys.stdin.isatty()


def launch(state: State) -> int:
    # The worker starts first, so that it imports torch while this process imports Textual.
    worker = WorkerProcess(state.model) if state.model else None
    from explorer.app.app import ExplorerApp

    app = ExplorerApp(state, worker)
    gc.freeze()
    gc.enable()
    # Without the mouse, the terminal's own selecting and copying keep working.
    app.run(mouse=False)
    return app.return_code or 0
