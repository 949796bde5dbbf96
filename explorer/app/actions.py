"""Everything that the user can do. The keys, the footer, the help and the command palette all come from here.

Users' settings name an action by its title, so a released title stays.
"""

from functools import partial
from typing import NamedTuple, get_args

from explorer.records.state import ViewName

VIEWS: tuple[ViewName, ...] = get_args(ViewName)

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

    @property
    def key_names(self) -> list[str]:
        return [KEY_NAMES.get(key, key if len(key) == 1 else key.title()) for key in self.keys]


_EDITOR, _MODEL, _TOKENS = ("editor",), ("model",), ("tokens",)


def _in(view: str, keys: str, title: str, call: str, footer: str = "") -> Action:
    return Action(f"{view.capitalize()} view", tuple(keys.split()), title, call, footer, (view,))


_in_attention, _in_predict, _in_causes, _in_compare = (
    partial(_in, view) for view in ("attention", "predict", "causes", "compare")
)

ACTIONS = (
    Action("Tour", ("backspace",), "Previous step", "tour_step(-1)", where=("tour",)),
    Action("Tour", ("space",), "Next step", "tour_step(1)", where=("tour",)),
    *(
        Action("Views", (str(number),), f"{name.capitalize()} view", f"view('{name}')")
        for number, name in enumerate(VIEWS, start=1)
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
    Action("In a view", ("enter",), "Fold or unfold a module", "select", "fold", _MODEL),
    Action("In a view", ("tab",), "Other page, when narrow", "page", "page"),
    Action("Model view", ("slash",), "Find in the tree", "find", "find", _MODEL),
    Action("Model view", ("s",), "Source of the class", "turn_to('source')", "source", _MODEL),
    Action("Model view", ("c",), "Config", "turn_to('config')", "config", _MODEL),
    Action("Model view", ("w",), "Load report", "turn_to('report')", "report", _MODEL),
    Action("Model view", ("exclamation_mark",), "First NaN or Inf", "seek_fault", "NaN", _MODEL),
    Action("Tokens view", ("enter",), "Inside the word", "select", "word", _TOKENS),
    Action("Tokens view", ("v",), "Embedding vectors", "turn_to('embedding')", "vectors", _TOKENS),
    Action("Tokens view", ("slash",), "Search the vocabulary", "search_vocabulary", "vocabulary", _TOKENS),
    _in_attention("enter", "Open head, or arithmetic", "select"),
    _in_attention("c", "Encoder, decoder or cross", "in_view('next_kind')", "kind"),
    _in_attention("g", "Grid of all heads", "turn_to('grid')", "grid"),
    _in_attention("f slash", "Find heads in a table", "turn_to('table')", "find"),
    _in_attention("a", "Arithmetic, step by step", "turn_to('arithmetic')", "arithmetic"),
    _in_attention("T", "The whole text, shaded", "turn_to('text')", "text"),
    _in_attention("s", "Sort by the next column", "in_view('sort')", "sort"),
    _in_attention("S", "Sort the other way", "in_view('reverse_order')", "sort"),
    _in_attention("space", "Choose this token as key", "in_view('choose')", "choose"),
    _in_attention("left_curly_bracket", "Previous key", "in_view('step_other', (-1,))", "key"),
    _in_attention("right_curly_bracket", "Next key", "in_view('step_other', (1,))", "key"),
    _in_attention("plus equals_sign", "Zoom in", "in_view('zoom', (1,))", "zoom"),
    _in_attention("minus", "Zoom out", "in_view('zoom', (-1,))", "zoom"),
    _in_attention("shift+left", "Pan left", "in_view('pan', (0, -1))"),
    _in_attention("shift+right", "Pan right", "in_view('pan', (0, 1))"),
    _in_attention("shift+up", "Pan up", "in_view('pan', (-1, 0))"),
    _in_attention("shift+down", "Pan down", "in_view('pan', (1, 0))"),
    _in_attention("v", "What looks at this token", "in_view('switch', ('incoming',))", "reverse"),
    _in_attention("m", "Mean of the layer's heads", "in_view('switch', ('mean',))", "mean"),
    _in_attention("w", "Whole words", "in_view('switch', ('words',))", "words"),
    _in_attention("z", "Scale without the sink", "in_view('switch', ('without_sink',))", "sink"),
    _in_attention("R", "Repeated random tokens", "in_view('repeat')", "repeat"),
    _in_predict("enter", "Write the candidate", "select", "write"),
    _in_predict("m", "Mask this token", "in_view('mask')", "mask"),
    _in_predict("left_curly_bracket", "Previous mask", "in_view('step_mask', (-1,))", "masks"),
    _in_predict("right_curly_bracket", "Next mask", "in_view('step_mask', (1,))", "masks"),
    _in_predict("g", "Generate", "in_view('generate')", "generate"),
    _in_predict("space", "Generate one token", "in_view('generate', (1,))", "step"),
    _in_predict("G", "What was generated", "turn_to('generation')"),
    _in_predict("S", "Settings of generation", "settings", "settings"),
    _in_predict("plus equals_sign", "Higher temperature", "in_view('warm', (1,))", "temperature"),
    _in_predict("minus", "Lower temperature", "in_view('warm', (-1,))", "temperature"),
    _in_predict("s", "Score the text", "turn_to('score')", "score"),
    _in_predict("E", "Rank endings", "endings", "endings"),
    _in_predict("u", "Undo what was written", "in_view('undo')", "undo"),
    Action("Predict and Lens", ("slash",), "Track a token", "track", "track", ("predict", "lens")),
    Action("Predict and Lens", ("c",), "The checkpoint's next head", "next_task", "task", ("predict", "lens")),
    _in_causes("m", "Next method", "in_view('next_method', (1,))", "method"),
    _in_causes("M", "Previous method", "in_view('next_method', (-1,))"),
    _in_causes("s", "Next metric", "in_view('next_metric')", "metric"),
    _in_causes("slash", "Choose the target", "aim('target')", "target"),
    _in_causes("v", "Set another against it", "aim('versus')", "versus"),
    _in_causes("B", "Edit the baseline", "edit_baseline", "baseline"),
    _in_causes("enter", "Open the head's attention", "select", "attention"),
    _in_compare("c", "Parameters and configs", "turn_to(None)", "config"),
    _in_compare("w", "Change in the weights", "turn_to('weights')", "weights"),
    _in_compare("s", "Sort the weights by change", "in_view('sort')", "sort"),
    _in_compare("a", "Tokens and both answers", "turn_to('answers')", "answers"),
    _in_compare("v", "Hidden states", "turn_to('hidden')", "vectors"),
    _in_compare("f", "Find what moved most", "turn_to('moved')", "moved"),
    _in_compare("enter", "Fold, write or open", "select"),
    _in_compare("m", "Mask the token", "in_view('mask')", "mask"),
    _in_compare("u", "Undo that", "in_view('undo')", "undo"),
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
    Action("App", ("O",), "Compare with a model", "open_other"),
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
