"""The Textual application: theme, command palette, and a clean end."""

import asyncio
import gc
import signal
from collections.abc import Iterable
from functools import partial
from importlib import import_module
from typing import Any

from rich.console import RenderableType
from rich.traceback import Traceback
from textual.app import App, SystemCommand
from textual.events import Event, Key, Paste
from textual.screen import Screen
from textual.theme import Theme

from explorer.app.actions import ACTIONS
from explorer.app.screen import MainScreen
from explorer.app.terse import terse
from explorer.app.widgets.ordered_keys import OrderedKeys
from explorer.records.state import State
from explorer.render import palette
from explorer.worker.process import WorkerProcess

_THEME = Theme(
    "explorer",
    primary=palette.as_hex(palette.ACCENT_COLOUR),
    accent=palette.as_hex(palette.ACCENT_COLOUR),
    warning=palette.as_hex(palette.WARNING_COLOUR),
    foreground=palette.as_hex(palette.FOREGROUND),
    background=palette.as_hex(palette.BACKGROUND),
    surface=palette.as_hex(palette.BACKGROUND),
    panel=palette.as_hex(palette.BACKGROUND),
    variables={"frame": palette.as_hex(palette.BORDER_COLOUR), "muted": palette.as_hex(palette.MUTED_COLOUR)},
)
_WARM_UP_DELAY_SECONDS = 0.4


class ExplorerApp(App[None]):
    TITLE = "Transformer Explorer"
    CSS_PATH = "styles.tcss"

    def __init__(self, state: State, worker: WorkerProcess | None) -> None:
        # ansi_color lets colours through by number, as the palette has them.
        super().__init__(ansi_color=True)
        self.register_theme(_THEME)
        self.theme = _THEME.name
        self.animation_level = "none"
        self.main = MainScreen(state, worker)

    def get_default_screen(self) -> Screen[None]:
        return self.main

    def on_mount(self) -> None:
        if not self.is_headless:
            for number in (signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(number, self.exit)
        self.set_timer(_WARM_UP_DELAY_SECONDS, partial(self.run_worker, _import_drawing_libraries, thread=True))

    async def on_event(self, event: Event) -> None:
        await super().on_event(event)
        if isinstance(event, Key | Paste) and isinstance(self.focused, OrderedKeys):
            await self.focused.catch_up()

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for action in filter(self.main.applies, ACTIONS):
            if action.call != "palette":
                yield SystemCommand(
                    action.title, " ".join(action.key_names), partial(self.main.run_action, action.call)
                )

    def _display(self, screen: Screen[Any], renderable: RenderableType | None) -> None:
        super()._display(screen, terse(renderable))

    def _fatal_error(self) -> None:
        # Textual's own report prints every local variable, the user's text and environment among them.
        self._exit_renderables.append(Traceback())
        self._close_messages_no_wait()


def _import_drawing_libraries() -> None:
    """After the first frame and before the first chart, so that neither waits for them."""
    for name in ("numpy", "plotext", "pygments.lexers.python"):
        import_module(name)
    gc.freeze()  # so that no later collection spends a frame on the libraries' objects
