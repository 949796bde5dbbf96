"""The main screen's actions that take something out of the app: copying and exporting."""

import asyncio
import re
from pathlib import Path

from msgspec import structs

from explorer.app import clipboard
from explorer.app.dialogs import Dialogs
from explorer.app.places import portable
from explorer.errors import ExplorerError
from explorer.records.base import Record
from explorer.records.formats import format_of
from explorer.records.questions import AskToSave


class Takeaways(Dialogs, inherit_bindings=False):
    def action_copy(self) -> None:
        self._copy(*self.view.copied(self.scene) or (self._stage.as_text(), "the view as text"))

    def action_copy_command(self) -> None:
        from explorer.records.command_line import command_line

        scene, state = self.scene, portable(self.whole_state, trusting=True)
        if scene.info and scene.info.encoder_decoder:  # or one position would count for both texts
            state = structs.replace(
                state, decoder_position=scene.cursor if scene.in_decoder else state.decoder_position
            )
        if state.model is None or scene.home == "borrowed":
            self._remark("Only a model that has a name or a folder has a command line.")
            return
        try:
            self._copy(command_line(state), "the command line")
        except ExplorerError as error:
            self._remark(str(error))

    async def action_export(self) -> None:
        from explorer.app.exporting import Export
        from explorer.app.widgets.forms import export_form
        from explorer.drawing.export.svg import svg_of

        def export(chosen: tuple[Path, bool] | None) -> None:
            if chosen is None:
                return
            if format_of(chosen[0]) == "svg":
                self._export = Export(*chosen, svg_of(self.as_picture(), self._preferences.theme))
            elif wanted := self.view.data(self.scene, self._stage.layout_for(self.view)):
                self._export = Export(*chosen, wanted)
            self._remark(f"Saving {chosen[0]}…" if self._export else "There is no data to save yet.")

        if self._export:
            self._remark(f"Still saving {self._export.file}…")
        elif model := self.scene.state.model:
            parts = (Path(model.name).name, self.scene.state.view, self.view.page)
            name = re.sub(r"[^\w.]+", "-", " ".join(filter(None, parts)))
            await self.app.push_screen(export_form(f"{name}.svg"), export)

    def carry_on(self) -> None:
        if (export := self._export) and (content := export.content(self.scene)) is not None:
            self._export = None
            self.session.forget(AskToSave)  # it can be a whole matrix

            async def write(content: Record | bytes) -> None:
                self._remark(await asyncio.to_thread(export.write, content))

            self.run_worker(write(content))

    def _copy(self, content: str, name: str) -> None:
        if len(content.encode()) > clipboard.MOST_BYTES:
            self._remark(f"Too long for a terminal's clipboard, which takes {clipboard.MOST_BYTES:,} bytes.")
        else:
            self.app.copy_to_clipboard(content)
            self._remark(f"Sent {name} to your terminal's clipboard.")
