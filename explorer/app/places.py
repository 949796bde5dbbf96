"""Where the user was, kept on disk so that a dropped connection loses nothing. Each app has a file of its own."""

import threading
import time
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from msgspec import MsgspecError, structs

from explorer.app.place_format import Place, decoded, encoded
from explorer.app.state import State
from explorer.errors import ExplorerError
from explorer.models.checkpoint.anchoring import portable
from explorer.own_files import state_folder, write_privately
from explorer.records.inputs import ModelSpec, Other

_KEPT = 20


class Keeper:
    def __init__(self) -> None:
        self.file = _folder() / f"{uuid4().hex}.json"
        self._latest: State | None = None
        self._written: State | None = None
        self._writing = threading.Lock()

    def note(self, state: State) -> bool:
        """True for the first change since the last `write`."""
        if self._latest == state:
            return False
        before, self._latest = self._latest, state
        return before is self._written

    def write(self) -> None:
        """A home that is full or read-only costs only the offer to resume."""
        with self._writing, suppress(OSError):
            if (latest := self._latest) is None or latest is self._written:
                return
            is_first, self._written = self._written is None, latest
            # A repository's code may have changed by then, so leave to run it isn't kept.
            write_privately(self.file, encoded(Place(time.time(), portable_state(latest, trusting=False))))
            for file, _ in _read_all()[_KEPT:] if is_first else ():
                file.unlink()


def earlier_places(but: Path | None) -> list[Place]:
    """The latest first, and only that for each model, text and set of edits."""
    places: dict[object, Place] = {}
    for file, place in _read_all():
        if file != but:
            state = place.state
            texts = (state.options.get(option) for option in state.analysis.editors)
            places.setdefault((state.model, state.prompt, state.edits, *filter(None, texts)), place)
    return list(places.values())


def _read_all() -> list[tuple[Path, Place]]:
    """Those that are damaged, or of a later format, are left alone."""
    found = []
    with suppress(OSError):
        for file in _folder().glob("*.json"):
            with suppress(OSError, MsgspecError, ExplorerError, ValueError, LookupError, TypeError, RecursionError):
                found.append((file, decoded(file.read_bytes())))
    return sorted(found, key=lambda pair: -pair[1].saved)


def portable_state(state: State, trusting: bool) -> State:
    """For another folder and another day."""

    def lasting(spec: ModelSpec) -> ModelSpec:
        return structs.replace(portable(spec), trust_remote_code=spec.trust_remote_code and trusting)

    compared = state.compared and Other(lasting(state.compared.spec))
    return structs.replace(state, model=state.model and lasting(state.model), compared=compared)


def _folder() -> Path:
    return state_folder() / "places"
