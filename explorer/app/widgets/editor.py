"""The text box."""

from rich.style import Style
from rich.text import Text
from textual.content import Content
from textual.events import Key
from textual.widgets import TextArea

from explorer.records.tokens import Tokens
from explorer.render import palette, text

_LEFT_OUT = palette.MUTED + Style(strike=True)
# Each stays one character, so that the cursor keeps its place.
_CONTROLS = {code: text.control_picture(chr(code)) or "�" for code in (*range(0x20), *range(0x7F, 0xA0)) if code != 9}


class Editor(TextArea, can_focus=False):
    def __init__(self) -> None:
        super().__init__(id="editor", highlight_cursor_line=False, show_cursor=False, placeholder="")
        self.cursor_blink = False  # an idle screen sends nothing
        self.match_cursor_bracket = False
        self.border_title = "text"
        self._mirrored: str | None = None
        self._cut_at: tuple[int, int] | None = None
        self._captions = ("", "")

    async def on_key(self, event: Key) -> None:
        # Left to bubble up to the app, Backspace would take effect after letters that arrived in the same burst.
        if bindings := self._bindings.key_to_bindings.get(event.key):
            event.stop()
            await self.run_action(bindings[0].action)

    def mirror(self, value: str) -> None:
        """Show a text that didn't come from typing, without reporting it as an edit."""
        if value != self._mirrored:
            self._mirrored = value
            with self.prevent(TextArea.Changed):
                self.load_text(value)

    def edited_text(self) -> str:
        self._mirrored = self.text
        return self._mirrored

    def set_editing(self, editing: bool) -> None:
        self.can_focus = self.show_cursor = editing
        self.screen.set_focus(self if editing else None)
        if editing and self.cursor_location == (0, 0):
            self.move_cursor(self.document.end)

    def annotate(self, tokens: Tokens | None, hint: str) -> None:
        """The token count and a hint on the border, and the part that the model doesn't get, struck out."""
        title = "text"
        if tokens and tokens.cut:
            title += f" · {len(tokens.tokens):,} tokens fit · {tokens.cut.tokens:,} more are not run"
        elif tokens:
            title += f" · {text.counted(len(tokens.tokens), 'token')}"
        if tokens and tokens.provisional:
            title = "text · provisional tokens"
        if (title, hint) != self._captions:
            self._captions = title, hint
            cut = tokens is not None and tokens.cut is not None and not tokens.provisional
            self.border_title = Content.styled(title, "$warning" if cut else "$muted")
            self.border_subtitle = Content(text.visible(hint))

        cut_at = None
        if tokens and tokens.cut and (start := tokens.cut.start) is not None and not tokens.provisional:
            cut_at = tokens.text.count("\n", 0, start), start - tokens.text.rfind("\n", 0, start) - 1
        if cut_at != self._cut_at:
            self._cut_at = cut_at
            self.notify_style_update()  # drops the cached lines
            self.refresh()

    def get_line(self, line_index: int) -> Text:
        line = Text(self.document.get_line(line_index).translate(_CONTROLS), end="", no_wrap=True)
        if self._cut_at and line_index >= self._cut_at[0]:
            line.stylize(_LEFT_OUT, self._cut_at[1] if line_index == self._cut_at[0] else 0)
        return line
