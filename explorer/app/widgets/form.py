"""A dialog with a few lines to fill in."""

from collections.abc import Callable
from typing import ClassVar, Generic, NamedTuple, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static

from explorer.app.widgets.chooser import Field
from explorer.drawing import text
from explorer.errors import ExplorerError

Result = TypeVar("Result")

_KEYS = {"enter": "submit", "escape": "dismiss", "up,shift+tab": "move(-1)", "down,tab": "move(1)"}


class Entry(NamedTuple):
    name: str
    value: str
    when_empty: str = ""


class Form(ModalScreen[Result], Generic[Result]):
    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [Binding(keys, action, priority=True) for keys, action in _KEYS.items()]

    def __init__(
        self, title: str, help: str, entries: list[Entry], read: Callable[[list[str]], Result], replaces: bool
    ) -> None:
        """`read` raises an ExplorerError for what it can't take. With `replaces`, typing replaces a line's value."""
        super().__init__()
        self._caption, self._entries, self._read, self._remark = (
            title,
            entries,
            read,
            Static(Content(help), id="remark"),
        )
        self._fields = [
            Field(entry.value, entry.when_empty, compact=True, select_on_focus=replaces) for entry in entries
        ]
        for field in self._fields:
            field.cursor_blink = False

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = self._caption, "↑ ↓ line · Enter applies · Esc closes"
            for entry, field in zip(self._entries, self._fields, strict=True):
                yield Horizontal(Static(entry.name), field)
            yield self._remark

    def action_move(self, steps: int) -> None:
        at = next((at for at, field in enumerate(self._fields) if field is self.focused), 0)
        self.set_focus(self._fields[(at + steps) % len(self._fields)])

    def action_submit(self) -> None:
        try:
            self.dismiss(self._read([field.value for field in self._fields]))
        except ExplorerError as error:
            self._remark.update(Content.styled(text.visible(str(error)), "$warning"))
