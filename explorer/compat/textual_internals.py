"""Private parts of Textual. Tested on 8.2."""

from typing import Any

from rich.console import RenderableType
from textual import screen as screen_module
from textual._compositor import ChopsUpdate, CompositorUpdate, LayoutUpdate
from textual._styles_cache import StylesCache
from textual.app import App
from textual.screen import Screen
from textual.widget import Widget

__all__ = [
    "ChopsUpdate",
    "CompositorUpdate",
    "LayoutUpdate",
    "OpenApp",
    "action_bound_to",
    "forget_closed_dialogs",
    "set_frame_rate",
]


class OpenApp(App[None]):
    """An app that decides what is written to the terminal: for each update, and after a crash."""

    def rewritten(self, update: RenderableType | None) -> RenderableType | None:
        raise NotImplementedError

    def last_words(self, error: BaseException | None) -> RenderableType:
        raise NotImplementedError

    def write_to_terminal(self, sequence: str) -> None:
        if self._driver:
            self._driver.write(sequence)

    def _display(self, screen: Screen[Any], renderable: RenderableType | None) -> None:
        super()._display(screen, self.rewritten(renderable))

    def _fatal_error(self) -> None:
        self._exit_renderables.append(self.last_words(self._exception))
        self._close_messages_no_wait()


def set_frame_rate(most_per_second: int) -> None:
    """For the screens that are made from now on. Their timer runs only while there is something to draw."""
    vars(screen_module)["UPDATE_PERIOD"] = 1 / most_per_second


def action_bound_to(widget: Widget, key: str) -> str | None:
    bindings = widget._bindings.key_to_bindings.get(key)
    return bindings[0].action if bindings else None


def forget_closed_dialogs() -> None:
    """Textual keeps their lines in a cache."""
    StylesCache.get_inner_outer.cache_clear()
