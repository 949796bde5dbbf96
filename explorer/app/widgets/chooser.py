"""A dialog in which typing narrows a list."""

from collections.abc import Sequence
from typing import Any, ClassVar, Generic, TypeVar

from rich.segment import Segment
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input

from explorer.app.cursor import stepped
from explorer.app.widgets.ordered_keys import OrderedKeys
from explorer.app.widgets.picture import Picture
from explorer.drawing import palette, text
from explorer.drawing.lines import Line, page_start, spread

Item = TypeVar("Item")

_KEYS = {
    "enter": "choose",
    "escape": "dismiss",
    "tab": "complete",
    "up": "move(-1)",
    "down": "move(1)",
    "pageup": "move(-10)",
    "pagedown": "move(10)",
}


class Field(Input, OrderedKeys):
    pass


class Chooser(ModalScreen[Any], Generic[Item]):
    when_empty = "nothing matches"

    AUTO_FOCUS = "Input"
    DEFAULT_CLASSES = "chooser"
    BINDINGS: ClassVar[list[BindingType]] = [Binding(key, action, priority=True) for key, action in _KEYS.items()]

    def __init__(self, title: str, keys: str, placeholder: str) -> None:
        super().__init__()
        self._captions = title, keys
        self.field = Field(placeholder=placeholder, compact=True, select_on_focus=False)
        self.field.cursor_blink = False
        self._list = Picture("choices")
        self._query: str | None = None
        self._items: Sequence[Item] = []
        self._selected = 0

    def matches(self, query: str) -> Sequence[Item]:
        raise NotImplementedError

    def describe(self, item: Item) -> tuple[str, str]:
        """Its name, and a remark."""
        raise NotImplementedError

    def choose(self, item: Item) -> None:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = self._captions
            yield from (self.field, self._list)

    def on_mount(self) -> None:
        self.screen_layout_refresh_signal.subscribe(self, lambda _: self.redraw())

    def on_input_changed(self) -> None:
        self.redraw()

    def action_choose(self) -> None:
        self.redraw()
        if self._items:
            self.choose(self._items[self._selected])

    def action_move(self, steps: int) -> None:
        self.redraw()
        self._selected = stepped(self._selected, steps, len(self._items))
        self.redraw()

    def action_complete(self) -> None:
        self.redraw()
        if self._items:
            self.write(self.describe(self._items[self._selected])[0])

    def write(self, query: str) -> None:
        self.field.value = text.visible(query)
        self.field.cursor_position = len(self.field.value)

    def redraw(self, afresh: bool = False) -> None:
        if afresh or self.field.value != self._query:
            self._query = self.field.value
            self._items, self._selected = self.matches(self._query.strip()), 0
        width, height = self._list.size
        start = page_start(self._selected, height - 1, len(self._items))
        lines = [self._line(at, width) for at in range(start, min(start + height - 1, len(self._items)))]
        more = f"{self._selected + 1:,} of {len(self._items):,}" if len(self._items) > len(lines) else ""
        self._list.show([*lines, [Segment(more if self._items else self.when_empty, palette.MUTED)]])

    def _line(self, index: int, width: int) -> Line:
        name, remark = map(text.visible, self.describe(self._items[index]))
        line = spread([Segment(name)], [Segment(f" {remark}", palette.MUTED)], width)
        return [Segment(segment.text, palette.CURSOR) for segment in line] if index == self._selected else line
