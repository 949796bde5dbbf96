"""Asks which model to open."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from explorer.render import palette, text

_EXAMPLES = (
    "A name on huggingface.co or a folder, such as openai-community/gpt2, google-bert/bert-base-uncased or ./run7"
)


class Opener(ModalScreen[str]):
    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss")]

    def __init__(self, current: str) -> None:
        super().__init__()
        self._current = current

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "open a model", "Enter opens · Esc closes"
            field = Input(text.visible(self._current), compact=True)
            field.cursor_blink = False
            yield field
            yield Static(Text(_EXAMPLES, palette.MUTED))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value.strip())
