"""The main screen: it turns each action into a new scene."""

from dataclasses import replace

from msgspec import structs
from textual._styles_cache import StylesCache
from textual.events import Key

from explorer.app.heads import switch_head, with_heads_off
from explorer.app.takeaways import Takeaways
from explorer.app.widgets.editor import Editor
from explorer.records.inputs import Other
from explorer.records.state import ViewName


class MainScreen(Takeaways, inherit_bindings=False):
    async def on_mount(self) -> None:
        if self.scene.state.model is None:
            self.call_after_refresh(self.action_open)

    def on_screen_resume(self) -> None:
        StylesCache.get_inner_outer.cache_clear()  # Textual keeps the lines of closed dialogs in it

    async def obey(self, key: Key) -> bool:
        """Whether it is an action's. It has taken effect before the next is read, so "iquit" is typed, not obeyed."""
        names = {key.key, key.character}
        action = next((one for one in self.actions if not names.isdisjoint(one.keys) and self.applies(one)), None)
        if action:
            self.session.scene = self.scene.choosing(remark="")
            await self.run_action(action.call)
        return action is not None

    def on_text_area_changed(self, event: Editor.Changed) -> None:
        if event.text_area is self._texts.first:
            self.session.update(self.scene.prompting(text=self._texts.first.edited_text()))
        else:
            option, editor = next(pair for pair in self._texts.others.items() if pair[1] is event.text_area)
            self.session.update(self.scene.prompting(**{option: editor.edited_text() or None}))

    def replace_text(self, pasted: str) -> None:
        """A text pasted outside the editor replaces the one in it. Undo brings that back."""
        self.action_new_text()
        self._editor.insert_pasted(pasted)

    def action_view(self, name: ViewName) -> None:
        self._stage.on_side_page = False
        self.session.update(self.view.leave(self.scene).choosing(view=name))

    def action_token(self, steps: int) -> None:
        self.session.update(self.view.step_token(self.scene, steps))

    def action_layer(self, steps: int) -> None:
        self.session.update(self.view.step_layer(self.scene, steps))

    def action_head(self, steps: int) -> None:
        self.session.update(self.view.step_head(self.scene, steps))

    def action_switch_head(self) -> None:
        if self.view.is_on_a_head(self.scene):
            self.session.update(switch_head(self.view.leave(self.scene)))
        else:
            self._remark("Only a head can be switched off. Select one first.")

    def action_all_heads_on(self) -> None:
        self.session.update(with_heads_off(self.view.leave(self.scene), ()))

    def action_in_view(self, name: str, arguments: tuple[object, ...] = ()) -> None:
        self.session.update(getattr(self.view, name)(self.scene, *arguments))

    def action_move(self, steps: int) -> None:
        self.session.update(self.view.move(self.scene, steps))

    def action_select(self) -> None:
        self.session.update(self.view.select(self.scene))

    def action_turn_to(self, page: str | None) -> None:
        self.view.turn_to(page)
        self._stage.on_side_page = False
        self.redraw()

    def action_seek_fault(self) -> None:
        self._model_view.seek_fault()
        self.redraw()

    def action_download(self) -> None:
        if self.scene.is_asking:
            self.session.update(replace(self.scene, download_allowed=True))
        elif self.scene.state.view == "compare" and (other := self.scene.state.compared):
            self.session.update(self.scene.choosing(compared=Other(other.spec, may_download=True)))

    def action_page(self) -> None:
        self._stage.on_side_page = not self._stage.on_side_page
        self.redraw()

    def action_edit(self) -> None:
        self._texts.first.set_editing(True)
        self.redraw()

    def action_edit_other(self, option: str) -> None:
        if option == "decoder_text" and not (self.scene.kind or self.scene.state.prompt.decoder_text):
            return
        self._texts.others[option].display = True
        self._texts.others[option].set_editing(True)
        self.redraw()

    def action_edit_baseline(self) -> None:
        """It starts as the text itself, since it usually differs by a word."""
        if prompt := self.scene.prompt:
            scene = self.scene.prompting(baseline=prompt.baseline or prompt.text)
            self.session.update(scene.aiming(method="patching"))
            self.action_edit_other("baseline")

    def action_new_text(self) -> None:
        self.session.scene = self.scene.choosing(set_aside=None, other=None).attending(zoom=0)
        if self.scene.state.prompt.form in ("messages", "ids"):
            self.session.scene = self.scene.prompting(form="text")
        self.action_edit()
        self._texts.first.clear()

    def action_toggle_chat(self) -> None:
        if (form := self.scene.state.prompt.form) in ("text", "chat"):
            self.session.update(self.scene.prompting(form="chat" if form == "text" else "text"))

    def action_switch(self, option: str) -> None:
        self.session.update(self.scene.prompting(**{option: not getattr(self.scene.state.prompt, option)}))

    def action_leave_editor(self) -> None:
        self._editor.set_editing(False)
        self.redraw()

    def action_new_line(self) -> None:
        self._editor.insert("\n")

    def action_undo(self) -> None:
        self._editor.undo()

    async def action_next_task(self) -> None:
        info, spec = self.scene.info, self.scene.state.model
        if spec and info and self.scene.has_other_tasks:
            following = info.tasks[(info.tasks.index(info.task) + 1) % len(info.tasks) if info.task else 0]
            self.view.page = None
            await self.session.open(structs.replace(spec, task=following))
        elif self.scene.home == "borrowed":
            self._remark("For another head, give explorer.show a task.")
        elif not self.scene.is_opening:
            self._remark("This checkpoint has no other head.")

    async def action_cancel(self) -> None:
        if scene := self.view.go_back(self.scene):
            self._stage.on_side_page = False
            self.session.update(scene)
        else:
            await self.session.cancel()

    async def action_retry(self) -> None:
        await self.session.retry()

    async def action_unload(self) -> None:
        await self.session.unload()

    async def action_tour_step(self, steps: int) -> None:
        if (guide := self._guide) is None or (at := guide.at + steps + guide.has_ended) < 0:
            return
        is_busy = not self.scene.failure and (guide.to_do or not self.session.is_settled)
        if at == len(guide.tour.step):
            guide.has_ended = True
            self._remark("That was the tour. Everything here still works: ? lists the keys.")
        elif steps > 0 and guide.tour.step[at].keep_text and is_busy:
            guide.heading_for = max(guide.heading_for or at, at)
        else:
            state = guide.go(at, self.scene.state)
            assert state.model is not None
            if state.model == self.scene.state.model and self.scene.connected:
                self._start_views(scene := self.scene.starting_over(state))
                self.session.update(scene)
            else:
                await self.session.open(state.model, state, self._start_views)

    def carry_on(self) -> None:
        super().carry_on()
        if self._guide and (self._guide.to_do or self._guide.heading_for) and self.session.is_settled:
            self.call_later(self._lead_on)

    async def _lead_on(self) -> None:
        if (guide := self._guide) is None or not self.session.is_settled:
            return
        if guide.to_do:
            title = guide.to_do.pop(0)
            if action := next((one for one in self.actions if one.title == title and self.applies(one)), None):
                await self.run_action(action.call)
            self.redraw()
        elif guide.heading_for:
            await self.action_tour_step(1)

    def action_quit(self) -> None:
        self.app.exit()
