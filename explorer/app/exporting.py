"""Saves a view's data, which the worker may first have to give in full."""

from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from explorer import saving
from explorer.app.scene import Scene
from explorer.drawing.export.data import data_of
from explorer.errors import ExplorerError
from explorer.records.base import Record
from explorer.records.formats import format_of
from explorer.records.generation import Generation
from explorer.records.inputs import switched_off_notes
from explorer.records.questions import Question, run_of
from explorer.records.status import Failure


@dataclass(frozen=True)
class Export:
    file: Path
    overwrite: bool
    wanted: Record | Question | bytes
    """Bytes are a picture."""

    @property
    def questions(self) -> list[Question]:
        return [] if isinstance(self.wanted, Record | bytes) else [self.wanted]

    def content(self, scene: Scene) -> Record | bytes | None:
        """None while it is still to come."""
        if isinstance(self.wanted, Generation):
            return _with_circumstances(self.wanted, scene)
        if isinstance(self.wanted, Record | bytes):
            return self.wanted
        if scene.failure or scene.is_cancelled or run_of(self.wanted) not in (None, scene.run):
            return Failure("The run ended before its data had come.")
        answer = scene.answer_to(self.wanted)
        if answer is None or answer.is_partial or isinstance(answer, Failure):
            return answer if isinstance(answer, Failure) else None
        return _with_circumstances(answer, scene)

    def write(self, content: Record | bytes) -> str:
        """Returns what to tell the user."""
        try:
            if isinstance(content, Failure):
                raise ExplorerError(content.message)
            encoded = content if isinstance(content, bytes) else data_of(content, format_of(self.file))
            saving.save(self.file, encoded, self.overwrite)
        except ExplorerError as error:
            return f"Not saved. {error}"
        return f"Saved {self.file}."


def _with_circumstances(record: Record, scene: Scene) -> Record:
    """What the screen says in other places, a file must say itself."""
    notes = (*record.notes, *(scene.tokens.notes if scene.tokens else ()), *switched_off_notes(scene.state.prompt.off))
    return structs.replace(record, notes=tuple(dict.fromkeys(notes)))
