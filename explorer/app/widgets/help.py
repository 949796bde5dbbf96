"""The list of keys."""

from typing import ClassVar

from rich.columns import Columns
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Static

from explorer.app.actions import Action
from explorer.drawing import palette

_LEFT_GROUPS = ("Views", "Cursor", "In a view", "Text", "App", "Tour")
_SYMBOLS = "in a token: · space  ↵ new line  → tab  ‹EC› a byte  ·  Esc closes"


class Help(ModalScreen[None]):
    AUTO_FOCUS = "#dialog"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,question_mark,q,enter", "dismiss", priority=True),
    ]

    def __init__(self, actions: tuple[Action, ...], view: str) -> None:
        super().__init__()
        self._actions, self._view = actions, view

    def compose(self) -> ComposeResult:
        left, right = Table.grid(padding=(0, 1)), Table.grid(padding=(0, 1))
        in_order = sorted(self._actions, key=lambda action: self._view not in action.where)
        for group in dict.fromkeys(action.group for action in in_order):
            actions = (action for action in self._actions if action.group == group)
            table = left if group in _LEFT_GROUPS else right
            table.add_row("", Text(group, palette.STRONG))
            for action in actions:
                table.add_row(Text(" ".join(action.key_names), palette.ACCENT), Text(action.title))
        with VerticalScroll(id="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "keys · ↑ ↓ scroll", _SYMBOLS
            yield Static(Columns([left, right], padding=(0, 2)))
