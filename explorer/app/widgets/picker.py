"""Asks which model to open."""

import asyncio
import time
from collections.abc import Sequence
from typing import NamedTuple

from explorer.app.place_format import Place
from explorer.app.widgets.chooser import Chooser
from explorer.drawing import text
from explorer.models.checkpoint import catalogue

_PLACES_FIRST = 3
_QUOTED = 100


class Choice(NamedTuple):
    name: str
    remark: str
    opens: bool = True
    """A folder with no model in it is entered instead."""
    place: Place | None = None


class Picker(Chooser[Choice]):
    def __init__(self, title: str = "open a model", places: Sequence[Place] = (), places_first: bool = False) -> None:
        keys = "Enter opens · Tab completes · Esc closes"
        super().__init__(title, keys, "a name or address on huggingface.co, or a path")
        self._recent = catalogue.recent_models()
        self._places, self._places_first = [_resuming(place) for place in places], places_first
        self._cached: dict[str, int] = {}

    def on_mount(self) -> None:
        self.run_worker(self._read_cache())

    async def _read_cache(self) -> None:
        self._cached = await asyncio.to_thread(catalogue.cached_models)
        self.redraw(afresh=True)

    def matches(self, query: str) -> list[Choice]:
        models = self._models(query)
        places = [one for one in self._places if all(word in one.name.lower() for word in query.lower().split())]
        if query.lower().split()[:1] == ["resume"]:
            return places + models
        first = _PLACES_FIRST if self._places_first and not query else 0
        return places[:first] + models + places[first:]

    def _models(self, query: str) -> list[Choice]:
        names = dict.fromkeys([*self._recent, *self._cached, *catalogue.STARTERS])
        found = [name for name in names if all(word in name.lower() for word in query.lower().split())]
        # `gpt2` means gpt2 before it means distilgpt2.
        found.sort(key=lambda name: not (query and query in (name, name.rpartition("/")[2])))
        known = [Choice(name, self._remark(name)) for name in found]
        folders = [
            Choice(folder.name, "model folder" if folder.holds_model else "folder", folder.holds_model)
            for folder in catalogue.folders_starting(query)
            if query or folder.holds_model
        ]
        if not query or query in names:
            return known + folders
        typed = Choice(query, "as typed")
        if catalogue.holds_model(query):
            return [typed._replace(remark="model folder"), *folders, *known]
        if query.startswith((".", "/", "~")) or folders:
            return [*folders, *known, typed]
        # A full name is meant as it stands, even where it is the start of a longer one.
        return [typed, *known] if "/" in query.rstrip("/") else [*known, typed]

    def describe(self, item: Choice) -> tuple[str, str]:
        return item.name, item.remark

    def choose(self, item: Choice) -> None:
        if item.opens:
            self.dismiss(item.place or item.name)
        else:
            self.write(item.name)

    def _remark(self, name: str) -> str:
        size = f"cached, {text.byte_size(self._cached[name])}" if name in self._cached else None
        return text.dotted("recent" if name in self._recent else "", size or catalogue.STARTERS.get(name))


def _resuming(place: Place) -> Choice:
    state = place.state
    assert state.model is not None
    quoted = "" if state.uses_sample else f" · {state.prompt.text[:_QUOTED]}"
    remark = f"{state.view} · {text.age(time.time() - place.saved)}"
    return Choice(f"resume {'/'.join(state.model.name.split('/')[-2:])}{quoted}", remark, place=place)
