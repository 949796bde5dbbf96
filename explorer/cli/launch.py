"""Starts the app."""

import gc
import os
import sys
from typing import TYPE_CHECKING

from explorer.app.state import State
from explorer.cli.settings_file import preferences
from explorer.records.inputs import Given
from explorer.service.attaching import link_to
from explorer.service.link import Link
from explorer.service.protocol import FirstRun

if TYPE_CHECKING:
    from explorer.app.guide import Guide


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


def launch(state: State, link: Link | None = None, guide: "Guide | None" = None) -> int:
    chosen = preferences()
    # The worker starts first, so that it imports torch while this process imports Textual.
    if state.model and not link:
        first = FirstRun(Given(state.prompt, edits=state.edits), state.uses_sample)
        link = link_to(state.model, first if state.analysis.opens_on_a_run else None)
    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())  # Textual draws on standard error, which may be redirected
    from explorer.app.app import ExplorerApp

    app = ExplorerApp(state, link, chosen, guide)
    gc.freeze()
    gc.enable()
    # Without the mouse, the terminal's own selecting and copying keep working.
    app.run(mouse=False)
    return app.return_code or 0
