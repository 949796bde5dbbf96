"""The names of keys, and the actions with the user's own."""

import re
from collections.abc import Mapping
from difflib import get_close_matches

from explorer.app.actions import ACTIONS, KEY_NAMES, Action
from explorer.errors import ExplorerError

_BY_LABEL = {label.lower(): key for key, label in KEY_NAMES.items()}
_NAMED = re.compile(
    r"((ctrl|alt|shift)\+)*(left|right|up|down|home|end|pageup|pagedown|insert|delete|f[1-9]|f1[0-2])"
    r"|enter|escape|space|backspace|(shift\+)?tab|(ctrl|alt)\+[a-z]"
)
_SENT_AS = {"ctrl+i": "tab", "ctrl+m": "enter", "ctrl+h": "backspace"}


def named(given: str) -> str:
    """As Textual names it, or else the character itself."""
    name = given if len(given) == 1 else given.strip().lower()
    key = "space" if name == " " else _BY_LABEL.get(name, name)
    if key in _SENT_AS:
        raise ExplorerError(f"Terminals send {given} as {_SENT_AS[key]}. Choose another key.")
    if not (key in KEY_NAMES or _NAMED.fullmatch(key) or (len(key) == 1 and key.isprintable())):
        raise ExplorerError(f"{given!r} isn't a key. Give one character, or a name such as enter, pageup or ctrl+n.")
    return key


def action_called(name: str) -> Action:
    """By its title, in any case, and with anything between the words."""

    def words(title: str) -> str:
        return " ".join(re.findall(r"[^\W_]+", title.lower()))

    known = {words(action.title): action for action in ACTIONS}
    if words(name) not in known:
        guess = "".join(f" Is it {known[one].title!r}?" for one in get_close_matches(words(name), known, 1))
        raise ExplorerError(f"There is no action {name!r}.{guess} In the app, ? lists them.")
    return known[words(name)]


def check(title: str, chosen: Mapping[str, tuple[str, ...]]) -> None:
    action = next(action for action in ACTIONS if action.title == title)
    if "editor" in action.where and (typed := [key for key in chosen[title] if _is_typed(key)]):
        raise ExplorerError(f"{title!r} works in the editor, where {typed[0]!r} is text. Choose a key such as ctrl+n.")
    for other in ACTIONS:
        if other is not action and (both := _taken(other, action, chosen) & set(chosen.get(other.title, ()))):
            raise ExplorerError(f"{min(both)!r} is also the key for {other.title!r}. Choose another.")


def actions_with(chosen: Mapping[str, tuple[str, ...]]) -> tuple[Action, ...]:
    """An action loses a key of its own that the user has given to another."""
    given = [action for action in ACTIONS if action.title in chosen]

    def keys_of(action: Action) -> tuple[str, ...]:
        left = (key for key in action.keys if not any(key in _taken(action, other, chosen) for other in given))
        return chosen.get(action.title, tuple(left))

    return tuple(action._replace(keys=keys_of(action)) for action in ACTIONS)


def _taken(action: Action, by: Action, chosen: Mapping[str, tuple[str, ...]]) -> set[str]:
    return set(chosen[by.title]) if set(action.where) & set(by.where) else set()


def _is_typed(key: str) -> bool:
    label = KEY_NAMES.get(key, key)
    return key == "space" or len(key) == 1 or (len(label) == 1 and label.isascii())
