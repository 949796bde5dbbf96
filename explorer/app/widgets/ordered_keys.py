"""Keys take effect in the order typed, also when a slow link delivers many at once."""

import asyncio
from contextlib import suppress

from textual.events import Key
from textual.widget import Widget

from explorer.compat.textual_internals import action_bound_to

_PATIENCE_SECONDS = 1


class OrderedKeys(Widget):
    async def on_key(self, event: Key) -> None:
        # Left to bubble up to the app, Backspace would take effect after the letters that follow it.
        if action := action_bound_to(self, event.key):
            event.stop()
            await self.run_action(action)

    async def catch_up(self) -> None:
        """Returns once the keys sent to this widget have been handled."""
        handled = asyncio.Event()
        if self.call_later(handled.set):
            with suppress(TimeoutError):  # the widget was removed meanwhile
                await asyncio.wait_for(handled.wait(), _PATIENCE_SECONDS)
