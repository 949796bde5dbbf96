"""The main screen: it turns each action into a new scene."""

from dataclasses import replace

from msgspec import structs
from textual.events import Key

from explorer.app.display import Display
from explorer.app.export_actions import ExportActions
from explorer.app.guide import Guide
from explorer.app.heads import switch_head
from explorer.app.place_format import Place
from explorer.app.places import earlier_places
from explorer.app.scene import Scene
from explorer.app.state import State
from explorer.app.views.base import Dialog, Typing
from explorer.app.widgets.editor import Editor
from explorer.app.widgets.vocabulary import choose_token
from explorer.compat.textual_internals import forget_closed_dialogs
from explorer.records.inputs import ModelSpec, Other
from explorer.records.preferences import Preferences
from explorer.records.questions import Question
from explorer.records.tasks import OVER_VOCABULARY
from explorer.service.link import Link

_MOST_TRACKED = 3


class MainScreen(Display, inherit_bindings=False):
    def __init__(self, state: State, link: Link | None, preferences: Preferences, guide: Guide | None) -> None:
        super().__init__(state, link, preferences, guide)
        self.exports = ExportActions(self, preferences.theme)

    async def on_mount(self) -> None:
        if self.scene.state.model is None:
            self.call_after_refresh(self.action_open)

    def on_screen_resume(self) -> None:
        forget_closed_dialogs()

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
            typed = {option: editor.edited_text() or None}
            if hasattr(self.scene.state.prompt, option):
                self.session.update(self.scene.prompting(**typed))
            else:
                self.session.update(replace(self.scene.setting(**typed), cancelled_run=None))

    def replace_text(self, pasted: str) -> None:
        """A text pasted outside the editor replaces the one in it. Undo brings that back."""
        self.action_new_text()
        self._editor.insert_pasted(pasted)

    def action_view(self, name: str) -> None:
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
            self.remark("Only a head can be switched off. Select one first.")

    def action_all_heads_on(self) -> None:
        self.session.update(self.view.leave(self.scene).editing(()))

    async def action_in_view(self, view: str, method: str, arguments: tuple[object, ...]) -> None:
        """One of a view's own keys."""
        page = self.view.page
        scene = self.scene if view == self.scene.state.view else self.view.leave(self.scene)
        outcome = getattr(self._views[view], method)(scene, *arguments)
        if self.view.page != page:
            self._stage.on_side_page = False
        self.session.scene = scene
        await self._follow(outcome)

    async def action_track(self) -> None:
        def track(scene: Scene, id: int) -> Scene:
            others = tuple(other for other in scene.state.track if other != id)
            return scene.choosing(track=others if id in scene.state.track else (*others, id)[-_MOST_TRACKED:])

        if self.scene.task in OVER_VOCABULARY:
            await self._follow(choose_token(self.scene, "tracks it, or stops", track))
        elif self.scene.task:
            self.remark("Only tokens can be tracked, and this head gives none.")

    async def _follow(self, outcome: Scene | Dialog | Typing) -> None:
        match outcome:
            case Dialog(screen, then):

                def answered(answer: object) -> None:
                    if answer is not None:
                        self.session.update(then(self.scene, answer))

                await self.app.push_screen(screen, answered)
                self.redraw()
            case Typing(scene, option):
                self.session.update(scene)
                self.action_edit_other(option)
            case Scene():
                self.session.update(outcome)

    def action_move(self, steps: int) -> None:
        self.session.update(self.view.move(self.scene, steps))

    def action_download(self) -> None:
        if self.scene.is_asking:
            self.session.update(replace(self.scene, download_allowed=True))
        elif self.scene.state.analysis.compares and (other := self.scene.state.compared):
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

    def action_new_text(self) -> None:
        self.session.scene = self.scene.choosing(set_aside=None, key=None, zoom=0)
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
            self.remark("For another head, give explorer.show a task.")
        elif not self.scene.is_opening:
            self.remark("This checkpoint has no other head.")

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
            self.remark("That was the tour. Everything here still works: ? lists the keys.")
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

    def other_questions(self) -> list[Question]:
        return self.exports.questions

    def carry_on(self) -> None:
        self.exports.carry_on()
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

    async def action_open(self) -> None:
        from explorer.app.widgets.picker import Picker

        current = self.scene.state.model
        options = current.placing("") if current else self.scene.state.first_model or ModelSpec("")

        async def open_model(chosen: str | Place | None) -> None:
            if isinstance(chosen, Place):
                assert chosen.state.model is not None
                spec = structs.replace(chosen.state.model, trust_remote_code=options.trust_remote_code)
                await self.session.open(spec, structs.replace(chosen.state, model=spec), self._start_views)
            elif chosen:
                await self.session.open(structs.replace(options, name=chosen), before=self._start_views)

        places = earlier_places(but=self._keeper.file) if self._keeper else []
        await self.app.push_screen(Picker(places=places, places_first=current is None), open_model)

    def action_copy(self) -> None:
        self.exports.copy()

    def action_copy_command(self) -> None:
        self.exports.copy_command()

    async def action_export(self) -> None:
        await self.exports.export()

    async def action_help(self) -> None:
        from explorer.app.widgets.help import Help

        await self.app.push_screen(Help(self.actions, self.scene.state.view))

    def action_palette(self) -> None:
        self.app.action_command_palette()

    def action_quit(self) -> None:
        self.app.exit()
