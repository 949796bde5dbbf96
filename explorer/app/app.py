"""The Textual application: theme, command palette, and a clean end."""

import asyncio
import gc
import os
import signal
import threading
from collections.abc import Iterable
from functools import partial
from importlib import import_module
from typing import Any

from rich.console import RenderableType
from rich.text import Text
from textual.app import SystemCommand
from textual.events import Event, Key, Paste
from textual.screen import Screen
from textual.theme import Theme
from textual.widgets import Input, TextArea

from explorer.app import clipboard, hangul
from explorer.app.guide import Guide
from explorer.app.screen import MainScreen
from explorer.app.screen_diff import screen_diff
from explorer.app.state import State
from explorer.app.views.catalogue import VIEW_MODULES
from explorer.app.widgets.ordered_keys import OrderedKeys
from explorer.compat.plotext_internals import import_plotext
from explorer.compat.textual_internals import OpenApp, set_frame_rate
from explorer.drawing import palette
from explorer.drawing.themes import colour_system
from explorer.records.preferences import Preferences
from explorer.redaction import crash_report
from explorer.service.link import Link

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
# At Textual's 60, an answer that comes just after its key's frame would wait 16 ms for the next.
_FRAME_RATE = 250
_WARM_UP_DELAY_SECONDS = 0.4
_SECONDS_TO_RESTORE_TERMINAL = 2


class ExplorerApp(OpenApp):
    TITLE = "Transformer Explorer"
    CSS_PATH = "styles.tcss"
    COMMAND_PALETTE_BINDING = "palette"  # no key, since that is among the actions

    def __init__(
        self, state: State, link: Link | None, preferences: Preferences | None = None, guide: Guide | None = None
    ) -> None:
        # ansi_color lets colours through by number, as the palette has them.
        super().__init__(ansi_color=True)
        set_frame_rate(_FRAME_RATE)
        self.register_theme(_THEME)
        self.theme = _THEME.name
        self.animation_level = "none"
        self._preferences = preferences or Preferences()
        self._colours = colour_system(self.console.color_system)
        self.main = MainScreen(state, link, self._preferences, guide)

    def get_default_screen(self) -> Screen[None]:
        return self.main

    def on_mount(self) -> None:
        if not self.is_headless:
            for number in (signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(number, lambda: self.run_worker(self._end()))
        self.set_timer(_WARM_UP_DELAY_SECONDS, partial(self.run_worker, _import_drawing_libraries, thread=True))

    async def _end(self) -> None:
        """What matters comes first, since writing to a terminal whose connection has dropped can block."""
        await self.main.wind_up()
        threading.Timer(_SECONDS_TO_RESTORE_TERMINAL, os._exit, [0]).start()
        self.exit()

    def copy_to_clipboard(self, text: str) -> None:
        if not self.is_headless:
            self.write_to_terminal(clipboard.sequence_for(text))
            self.run_worker(partial(clipboard.give_to_tmux, text), thread=True)

    async def on_event(self, event: Event) -> None:
        if isinstance(event, Key) and not event.is_forwarded:
            is_typing = isinstance(self.focused, Input | TextArea)
            if not is_typing and (letters := hangul.keys_for(event.character or "")):
                for letter in letters:
                    if not isinstance(self.focused, Input | TextArea):
                        await self.on_event(Key(letter, letter))
                return
            if self.screen is self.main and await self.main.obey(event):
                return
        elif isinstance(event, Paste) and event.text and self.screen is self.main and self.focused is None:
            self.main.replace_text(event.text)
            return
        await super().on_event(event)
        if isinstance(event, Key | Paste) and isinstance(self.focused, OrderedKeys):
            await self.focused.catch_up()

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for action in filter(self.main.applies, self.main.actions):
            if action.call != "palette":
                yield SystemCommand(
                    action.title, " ".join(action.key_names), partial(self.main.run_action, action.call)
                )

    def rewritten(self, update: RenderableType | None) -> RenderableType | None:
        return screen_diff(update, self._preferences.theme, self._colours)

    def last_words(self, error: BaseException | None) -> RenderableType:
        """Textual's own report prints every local variable, the user's text and environment among them."""
        return Text(crash_report(error))


def _import_drawing_libraries() -> None:
    """After the first frame and before the first chart, so that neither waits for them."""
    import_plotext()
    for name in ("numpy", "pygments.lexers.python", *VIEW_MODULES.values()):
        import_module(name)
    gc.freeze()  # so that no later collection spends a frame on the libraries' objects
