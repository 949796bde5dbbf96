"""The single lines around a view: header, tabs and footer."""

from collections.abc import Iterable
from itertools import groupby

from rich.segment import Segment

from explorer import registry
from explorer.app.actions import Action
from explorer.app.scene import Scene
from explorer.drawing import palette, text
from explorer.drawing.lines import Line, clip, spread, width_of
from explorer.drawing.progress import describe_progress
from explorer.records.model import ModelInfo
from explorer.records.sites import names_of

_TABS = {name: f" {number} {name.capitalize()} " for number, name in registry.views().items()}
_SHORTEST_NAME = 16
# When the footer is too narrow, the first go before the view's own dispensable words, and the last after them.
_DROPPED_FIRST = ("export", "new", "off", "open", "row")
_DROPPED_LAST = ("decoder", "track", "layer", "head", "token", "edit")


def header(scene: Scene, running: bool, width: int) -> Line:
    """It has the cursor's place, where the tabs leave no room for that."""
    name = text.visible(scene.state.model.name) if scene.state.model else "Transformer Explorer"
    cursor = "" if _cursor_beside_tabs(scene, width) or scene.is_opening else _cursor_forms(scene)[-1] + "· "
    status = [
        Segment(f"  {cursor}" if cursor else " ", palette.MUTED),
        _status(scene, running, brief=width < 120, timed=not cursor),
        Segment(" "),
    ]
    if scene.state.model and scene.state.model.random_weights:
        status.insert(1, Segment("random weights · ", palette.WARNING))
    if off := names_of(scene.state.edits):
        status.insert(1, Segment(f"off: {clip(' '.join(off), max(width // 4, 12))} · ", palette.WARNING))
    facts = ""
    if (info := scene.info) and info.parameters is not None:
        facts = _facts(scene, info, width - width_of(status) - min(len(name), _SHORTEST_NAME) - 1)
    # The end of a long name says the most.
    room = max(width - width_of(status) - len(facts) - 1, _SHORTEST_NAME)
    if len(name) > room:
        end = name[1 - room :]
        name = "…" + end[max(end.rstrip("/").find("/"), 0) :]
    return spread([Segment(f" {name}", palette.CHOSEN), Segment(facts, palette.MUTED)], status, width)


def _facts(scene: Scene, info: ModelInfo, room: int) -> str:
    """Where there is too little room, the count of parameters goes first."""
    count, held = text.count(info.parameters or 0), scene.connected and info.device
    place = [f"{info.device} {info.dtype}", scene.memory and text.byte_size(scene.memory)] if held else []
    served = "served" if scene.home == "server" and scene.connected else ""
    forms = ([count, *place, served], [*place, served], [*place[:1], served], [served])
    return next((facts for form in forms if len(facts := "".join(f" · {one}" for one in form if one)) <= room), "")


def _status(scene: Scene, running: bool, brief: bool, timed: bool) -> Segment:
    if scene.state.model is None:
        return Segment("no model", palette.MUTED)
    if scene.failure:
        return Segment("not loaded", palette.WARNING)
    if scene.suspension:
        return Segment("suspended", palette.WARNING)
    if scene.is_opening:
        return Segment(describe_progress(scene.progress, brief), palette.WARNING)
    if running or scene.is_tokenizing:
        return Segment("running" if running else "tokenizing", palette.WARNING)
    took = "" if scene.run_seconds is None or not timed else f" · {text.duration(scene.run_seconds)}"
    return Segment("cancelled" if scene.is_cancelled else f"ready{took}", palette.MUTED)


def tabs(scene: Scene, width: int) -> Line:
    line = [
        Segment(" " if sum(map(len, _TABS.values())) < width else ""),
        *(Segment(tab, palette.CURSOR if name == scene.state.view else palette.MUTED) for name, tab in _TABS.items()),
    ]
    cursor = _cursor_beside_tabs(scene, width)
    return spread(line, [Segment(cursor, palette.MUTED)], width) if cursor else line


def _cursor_beside_tabs(scene: Scene, width: int) -> str | None:
    return next((form for form in _cursor_forms(scene) if sum(map(len, _TABS.values())) + len(form) + 3 <= width), None)


def _cursor_forms(scene: Scene) -> tuple[str, ...]:
    """The longest first."""
    token, layer, head = scene.cursor, scene.state.layer, scene.state.head
    long = f"{'decoder ' if scene.in_decoder else ''}token {token} · layer {layer} · head {head} "
    return (long, f"token {token} · head {layer}.{head} ") if scene.tokens else (f"layer {layer} · head {head} ",)


def footer(actions: Iterable[Action], dispensable: Iterable[str], width: int) -> Line:
    listed = groupby(actions, key=lambda action: action.footer)
    entries = {word: " ".join(action.key_names[0] for action in group) for word, group in listed}
    for word in (*_DROPPED_FIRST, *dispensable, *_DROPPED_LAST):
        if sum(len(keys) + len(word) + 3 for word, keys in entries.items()) > width:
            entries.pop(word, None)
    return [
        segment
        for word, keys in entries.items()
        for segment in (Segment(f" {keys}", palette.ACCENT), Segment(f" {word} ", palette.MUTED))
    ]
