"""The app's own actions and each view's. The keys, the footer, the help and the command palette all come from here.

Users' settings name an action by its title, so a released title stays.
"""

from typing import NamedTuple

from explorer import registry
from explorer.records.analysis import Key

VIEWS = tuple(registry.analyses())

KEY_NAMES = {
    "left": "←",
    "right": "→",
    "up": "↑",
    "down": "↓",
    "left_square_bracket": "[",
    "right_square_bracket": "]",
    "comma": ",",
    "slash": "/",
    "less_than_sign": "<",
    "greater_than_sign": ">",
    "exclamation_mark": "!",
    "full_stop": ".",
    "plus": "+",
    "minus": "-",
    "equals_sign": "=",
    "left_curly_bracket": "{",
    "right_curly_bracket": "}",
    "shift+left": "⇧←",
    "shift+right": "⇧→",
    "shift+up": "⇧↑",
    "shift+down": "⇧↓",
    "question_mark": "?",
    "escape": "Esc",
    "pageup": "PgUp",
    "pagedown": "PgDn",
    "ctrl+p": "Ctrl+P",
    "ctrl+c": "Ctrl+C",
    "ctrl+j": "Ctrl+J",
    "ctrl+x": "Ctrl+X",
    "ctrl+z": "Ctrl+Z",
}
_FAR = 10**9


class Action(NamedTuple):
    group: str
    keys: tuple[str, ...]
    title: str
    call: str
    """A Textual action of the main screen."""
    footer: str = ""
    """Its word in the footer. Neighbours with the same word share an entry."""
    where: tuple[str, ...] = VIEWS
    """The views that it applies in, or "editor", or "tour"."""
    asks: bool = False
    """It waits for the user to type."""

    @property
    def key_names(self) -> list[str]:
        return [KEY_NAMES.get(key, key if len(key) == 1 else key.title()) for key in self.keys]


_EDITOR = ("editor",)
_PREDICTING = tuple(view for view, analysis in registry.analyses().items() if analysis.shows_predictions)
_ALL_PREDICTING = " and ".join(map(str.capitalize, _PREDICTING))


def _of_view(view: str, key: Key) -> Action:
    arguments = key.argument if isinstance(key.argument, tuple) else (key.argument,)
    group, where = ("App", VIEWS) if key.in_every_view else (f"{view.capitalize()} view", (view,))
    call = f"in_view({view!r}, {key.method!r}, {arguments!r})"
    return Action(group, tuple(key.keys.split()), key.title, call, key.footer, where, key.asks)


ACTIONS = (
    Action("Tour", ("backspace",), "Previous step", "tour_step(-1)", where=("tour",)),
    Action("Tour", ("space",), "Next step", "tour_step(1)", where=("tour",)),
    *(
        Action("Views", (str(number),), f"{name.capitalize()} view", f"view('{name}')")
        for number, name in registry.views().items()
    ),
    Action("Cursor", ("left", "h"), "Previous token", "token(-1)", "token"),
    Action("Cursor", ("right", "l"), "Next token", "token(1)", "token"),
    Action("Cursor", ("H",), "Ten tokens back", "token(-10)"),
    Action("Cursor", ("L",), "Ten tokens on", "token(10)"),
    Action("Cursor", ("less_than_sign",), "500 tokens back", "token(-500)"),
    Action("Cursor", ("greater_than_sign",), "500 tokens on", "token(500)"),
    Action("Cursor", ("home", "0"), "First token", f"token(-{_FAR})"),
    Action("Cursor", ("end", "$"), "Last token", f"token({_FAR})"),
    Action("Cursor", ("left_square_bracket",), "Previous layer", "layer(-1)", "layer"),
    Action("Cursor", ("right_square_bracket",), "Next layer", "layer(1)", "layer"),
    Action("Cursor", ("comma",), "Previous head", "head(-1)", "head"),
    Action("Cursor", ("full_stop",), "Next head", "head(1)", "head"),
    Action("Cursor", ("X",), "Switch this head off or on", "switch_head", "off"),
    Action("Cursor", ("ctrl+x",), "Switch all heads on", "all_heads_on"),
    Action("In a view", ("up", "k"), "Row above", "move(-1)", "row"),
    Action("In a view", ("down", "j"), "Row below", "move(1)", "row"),
    Action("In a view", ("pageup", "K"), "Ten rows up", "move(-10)"),
    Action("In a view", ("pagedown", "J"), "Ten rows down", "move(10)"),
    Action("In a view", ("tab",), "Other page, when narrow", "page", "page"),
    *(_of_view(view, key) for view, analysis in registry.analyses().items() for key in analysis.keys),
    Action(_ALL_PREDICTING, ("slash",), "Track a token", "track", "track", _PREDICTING),
    Action(_ALL_PREDICTING, ("c",), "The checkpoint's next head", "next_task", "task", _PREDICTING),
    Action("Text", ("i",), "Edit the text", "edit", "edit"),
    Action("Text", ("n",), "Type a new text", "new_text", "new"),
    Action("Text", ("p",), "Second text of a pair", "edit_other('pair')"),
    Action("Text", ("D",), "The decoder's text", "edit_other('decoder_text')", "decoder"),
    Action("Text", ("t",), "Chat template on or off", "toggle_chat"),
    Action("Text", ("b",), "BOS on or off", "switch('bos')"),
    Action("Text", ("x",), "Special tokens on or off", "switch('special_tokens')"),
    Action("Text", ("enter", "escape", "tab"), "Leave the editor", "leave_editor", "done", _EDITOR),
    Action("Text", ("ctrl+j",), "New line", "new_line", "new line", _EDITOR),
    Action("Text", ("ctrl+z",), "Undo", "undo", "undo", _EDITOR),
    Action("App", ("o",), "Open a model", "open", "open"),
    Action("App", ("escape",), "Go back, or cancel a job", "cancel", "cancel"),
    Action("App", ("d",), "Allow a large download", "download", "download"),
    Action("App", ("r",), "Try again", "retry", "retry"),
    Action("App", ("U",), "Unload the model", "unload"),
    Action("App", ("y",), "Copy", "copy"),
    Action("App", ("Y",), "Copy the command line", "copy_command"),
    Action("App", ("e",), "Export", "export", "export"),
    Action("App", ("ctrl+p",), "Command palette", "palette", where=(*VIEWS, "editor")),
    Action("App", ("question_mark",), "Help", "help", "help"),
    Action("App", ("q", "ctrl+c"), "Quit", "quit", "quit"),
)
