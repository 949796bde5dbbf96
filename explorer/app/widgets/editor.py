"""The text box."""

from rich.text import Text
from textual.content import Content
from textual.events import Key, Paste
from textual.widgets import TextArea

from explorer.app.widgets.ordered_keys import OrderedKeys
from explorer.drawing import palette, text

_LONGEST_WRAPPED = 100_000
# TextArea would turn these into newlines.
_BREAKS = "\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"
# These join emoji or reorder text, which each terminal does differently, and the box would lose its shape.
_SHAPERS = "".join(map(chr, (0x200D, 0xFE0F, *range(0x1F3FB, 0x1F400), *range(0x202A, 0x202F), *range(0x2066, 0x206A))))
# While the editor holds the text, Unicode noncharacters stand for both.
_HIDE = {ord(character): 0xFDD0 + index for index, character in enumerate(_BREAKS + _SHAPERS)}
_RESTORE = {stand_in: code for code, stand_in in _HIDE.items()}
# Each is drawn as one character, so that the cursor keeps its place.
_DRAWN = {
    code: text.control_picture(chr(code)) or "◦" for code in (*range(0x20), *range(0x7F, 0xA0), *_HIDE) if code != 9
}


class Editor(TextArea, OrderedKeys, can_focus=False):
    def __init__(self, id: str) -> None:
        super().__init__(id=id, highlight_cursor_line=False, show_cursor=False, placeholder="")
        self.cursor_blink = False  # an idle screen sends nothing
        self.match_cursor_bracket = False
        self.border_title = "text"
        self._mirrored: str | None = None
        self._cut_at: tuple[int, int] | None = None
        self._captions = ("", "")

    async def on_key(self, event: Key) -> None:
        if event.character and event.character > "\x9f":
            # TextArea would drop some that people type: no-break and ideographic spaces, and joiners.
            event.prevent_default().stop()
            self.insert_pasted(event.character)

    def on_paste(self, event: Paste) -> None:
        event.prevent_default().stop()
        self.insert_pasted(event.text)

    def insert_pasted(self, pasted: str) -> None:
        """Terminals send a pasted line break as CR."""
        lines = pasted.replace("\r\n", "\n").replace("\r", "\n")
        self.move_cursor(self.replace(lines.translate(_HIDE), *self.selection).end_location)

    def undo(self) -> None:
        if self.history.undo_stack:
            self.move_cursor((0, 0))  # Textual looks for the cursor's line after it has removed that
            super().undo()

    def redo(self) -> None:
        if self.history.redo_stack:
            self.move_cursor((0, 0))
            super().redo()

    def mirror(self, value: str, undoable: bool = False) -> None:
        """Show a text that didn't come from typing, without reporting it as an edit."""
        if value != self._mirrored:
            self._mirrored = value
            self.soft_wrap = len(value) <= _LONGEST_WRAPPED  # wrapping a megabyte takes longer than tokenizing it
            with self.prevent(TextArea.Changed):
                if undoable and self.history.undo_stack:
                    self.move_cursor((0, 0))
                    self.history.checkpoint()
                    self.replace(value.translate(_HIDE), (0, 0), self.document.end, maintain_selection_offset=False)
                else:
                    self.load_text(value.translate(_HIDE))

    def edited_text(self) -> str:
        self._mirrored = self.text.translate(_RESTORE)
        return self._mirrored

    def set_editing(self, editing: bool) -> None:
        self.can_focus = self.show_cursor = editing
        self.screen.set_focus(self if editing else None)
        if editing and self.cursor_location == (0, 0):
            self.move_cursor(self.document.end)

    def annotate(self, title: str, alarming: bool, hint: str, cut_start: int | None) -> None:
        """A title and a hint on the border, and the text from character `cut_start` on struck out."""
        if (title, hint) != self._captions:
            self._captions = title, hint
            self.border_title = Content.styled(title, "$warning" if alarming else "$muted")
            self.border_subtitle = Content(text.visible(hint))

        cut_at, whole = None, self._mirrored or ""
        if cut_start is not None:
            cut_at = whole.count("\n", 0, cut_start), cut_start - whole.rfind("\n", 0, cut_start) - 1
        if cut_at != self._cut_at:
            self._cut_at = cut_at
            self.notify_style_update()  # drops the cached lines
            self.refresh()

    def get_line(self, line_index: int) -> Text:
        line = Text(self.document.get_line(line_index).translate(_RESTORE).translate(_DRAWN), end="", no_wrap=True)
        if self._cut_at and line_index >= self._cut_at[0]:
            line.stylize(palette.LEFT_OUT, self._cut_at[1] if line_index == self._cut_at[0] else 0)
        return line
