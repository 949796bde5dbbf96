"""Copying and exporting. A view's data may first have to come from the worker in full."""

import asyncio
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from explorer import saving
from explorer.app import clipboard
from explorer.app.display import Display
from explorer.app.options import app_command
from explorer.app.places import portable_state
from explorer.errors import ExplorerError
from explorer.models.checkpoint.anchoring import portable
from explorer.records.base import Provenance, Record
from explorer.records.formats import format_of
from explorer.records.preferences import Theme
from explorer.records.questions import Question, run_of
from explorer.records.status import Failure
from explorer.service.results import unless_too_long


class _Export(NamedTuple):
    file: Path
    overwrite: bool
    wanted: Record | Question | bytes
    """Bytes are a picture."""
    provenance: Provenance
    """With the app's own command line, for what no other command gives."""


class ExportActions:
    def __init__(self, display: Display, theme: Theme) -> None:
        self._display, self._theme = display, theme
        self._export: _Export | None = None

    @property
    def questions(self) -> list[Question]:
        return [self._export.wanted] if self._export and isinstance(self._export.wanted, Question) else []

    def copy(self) -> None:
        display = self._display
        self._copy(*display.view.copied(display.scene) or (display.as_text(), "the view as text"))

    def copy_command(self) -> None:
        try:
            self._copy(self._command(), "the command line")
        except ExplorerError as error:
            self._display.remark(str(error))

    async def export(self) -> None:
        from explorer.app.widgets.export_form import export_form

        display = self._display
        if self._export:
            display.remark(f"Still saving {self._export.file}…")
        elif model := display.scene.state.model:
            parts = (Path(model.name).name, display.scene.state.view, display.view.page)
            name = re.sub(r"[^\w.]+", "-", " ".join(filter(None, parts)))
            await display.app.push_screen(export_form(f"{name}.svg"), self._begin)

    def carry_on(self) -> None:
        """Writes the file, once its content has come."""
        if (export := self._export) is None or (content := self._content(export)) is None:
            return
        self._export = None
        if isinstance(export.wanted, Question):
            self._display.session.forget(export.wanted)  # it can be a whole matrix

        async def write() -> None:
            self._display.remark(await asyncio.to_thread(_write, export, content))

        self._display.run_worker(write())

    def _begin(self, chosen: tuple[Path, bool] | None) -> None:
        from explorer.drawing.export.svg import svg_of

        if chosen is None:
            return
        file, overwrite = chosen
        display, scene, provenance = self._display, self._display.scene, self._provenance()
        wanted: Record | Question | bytes | None
        if format_of(file) == "svg":
            wanted = svg_of(display.as_picture(), self._theme, provenance)
        elif isinstance(wanted := display.view.data(scene, display.view_layout), Question):
            wanted = structs.replace(
                wanted, given=None if wanted.text == "none" else wanted.given or scene.given, is_result=True
            )
        self._export = _Export(file, overwrite, wanted, provenance) if wanted else None
        display.remark(f"Saving {file}…" if wanted else "There is no data to save yet.")

    def _content(self, export: _Export) -> Record | bytes | None:
        """None while it is still to come."""
        scene, wanted = self._display.scene, export.wanted
        if not isinstance(wanted, Question):
            return wanted
        if scene.failure or scene.is_cancelled or run_of(wanted) not in (None, scene.run):
            return Failure("The run ended before its data had come.")
        return None if scene.is_open(wanted) else scene.answer_to(wanted)

    def _provenance(self) -> Provenance:
        scene, command = self._display.scene, None
        assert scene.state.model is not None
        with suppress(ExplorerError):
            command = unless_too_long(self._command())
        known = scene.info.provenance if scene.info else None
        return structs.replace(known or Provenance(portable(scene.state.model).name), command=command)

    def _command(self) -> str:
        scene, state = self._display.scene, portable_state(self._display.whole_state, trusting=True)
        if state.model is None or scene.home == "borrowed":
            raise ExplorerError("Only a model that has a name or a folder has a command line.")
        if scene.in_decoder:  # or one position would count for both texts
            state = structs.replace(state, decoder_position=scene.cursor)
        elif scene.info and not scene.info.provisional and not scene.info.encoder_decoder:
            state = structs.replace(state, decoder_position=None)
        return app_command(state)

    def _copy(self, content: str, name: str) -> None:
        if len(content.encode()) > clipboard.MOST_BYTES:
            self._display.remark(f"Too long for a terminal's clipboard, which takes {clipboard.MOST_BYTES:,} bytes.")
        else:
            self._display.app.copy_to_clipboard(content)
            self._display.remark(f"Sent {name} to your terminal's clipboard.")


def _write(export: _Export, content: Record | bytes) -> str:
    """Returns what to tell the user."""
    from explorer.drawing.export.data import data_of

    try:
        if isinstance(content, Failure):
            raise content.as_error()
        if isinstance(content, Record):
            if not (content.provenance and content.provenance.command):
                content = structs.replace(content, provenance=export.provenance)
            content = data_of(content, format_of(export.file))
        saving.save(export.file, content, export.overwrite)
    except ExplorerError as error:
        return f"Not saved. {error}"
    return f"Saved {export.file}."
