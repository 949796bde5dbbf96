"""The main screen: it turns each action into a new scene."""

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

from msgspec import structs
from textual.binding import Binding, BindingType
from textual.events import Paste

from explorer.app.actions import ACTIONS
from explorer.app.display import Display, new_views
from explorer.app.heads import step_head
from explorer.app.widgets.editor import Editor
from explorer.app.widgets.vocabulary import VocabularySearch
from explorer.records.questions import ModelSpec, Sampling
from explorer.records.state import ViewName
from explorer.records.tasks import OVER_VOCABULARY

_MOST_TRACKED = 3


class MainScreen(Display, inherit_bindings=False):
    # With priority, a key has taken effect before the next is read. So a burst such as "iquit" is typed, not obeyed.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(",".join(action.keys), f"perform({index})", priority=True) for index, action in enumerate(ACTIONS)
    ]

    async def on_mount(self) -> None:
        if self.scene.state.model is None:
            self.call_after_refresh(self.action_open)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "perform" or self.applies(ACTIONS[int(str(parameters[0]))])

    async def action_perform(self, index: int) -> None:
        await self.run_action(ACTIONS[index].call)

    def on_text_area_changed(self, event: Editor.Changed) -> None:
        if event.text_area is self._texts.first:
            self.session.update(self.scene.prompting(text=self._texts.first.edited_text()))
        else:
            option, editor = next(pair for pair in self._texts.others.items() if pair[1] is event.text_area)
            self.session.update(self.scene.prompting(**{option: editor.edited_text() or None}))

    def on_paste(self, event: Paste) -> None:
        """A text pasted outside the editor replaces the one in it. Undo brings that back."""
        if self.focused is None and event.text:
            self.action_new_text()
            self._editor.insert_pasted(event.text)

    def action_view(self, name: ViewName) -> None:
        self._stage.on_side_page = False
        self.session.update(self.view.leave(self.scene).choosing(view=name))

    def action_token(self, steps: int) -> None:
        self.session.update(self.view.step_token(self.scene, steps))

    def action_layer(self, steps: int) -> None:
        self.session.update(self.view.step_layer(self.scene, steps))

    def action_head(self, steps: int) -> None:
        self.session.update(step_head(self.scene, steps))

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

    async def action_find(self) -> None:
        from explorer.app.widgets.finder import Finder

        def reveal(path: str | None) -> None:
            if path is not None:
                self._model_view.reveal(path)
                self.redraw()

        if outline := self._model_view.cursor.outline:
            await self.app.push_screen(Finder(outline), reveal)

    def action_download(self) -> None:
        if self.scene.is_asking:
            self.session.update(replace(self.scene, download_allowed=True))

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

    async def action_search_vocabulary(self) -> None:
        def go_to(id: int) -> None:
            if self.scene.tokens and id in self.scene.tokens.run.ids:
                self.session.update(self.scene.choosing(position=self.scene.tokens.run.ids.index(id)))

        await self._choose_token("finds it in the run", go_to)

    async def action_track(self) -> None:
        def track(id: int) -> None:
            tracked = self.scene.state.tracked
            others = tuple(other for other in tracked if other != id)
            self.session.update(
                self.scene.choosing(tracked=others if id in tracked else (*others, id)[-_MOST_TRACKED:])
            )

        if self.scene.task in OVER_VOCABULARY:
            await self._choose_token("tracks it, or stops", track)

    async def _choose_token(self, effect: str, chosen: Callable[[int], None]) -> None:
        if self.scene.tokens:
            search = VocabularySearch(self.scene.tokens.run.ids, effect)
            await self.app.push_screen(search, lambda id: None if id is None else chosen(int(id)))
            self.redraw()

    async def action_settings(self) -> None:
        from explorer.app.widgets.forms import settings_form

        def apply(settings: tuple[Sampling, int] | None) -> None:
            if settings:
                self.view.page = "generation"
                self.session.update(self.scene.choosing(sampling=settings[0], new_tokens=settings[1]))

        await self.app.push_screen(settings_form(self.scene.state), apply)

    async def action_endings(self) -> None:
        from explorer.app.widgets.forms import endings_form

        def apply(endings: tuple[str, ...] | None) -> None:
            if endings:
                self.view.page = "endings"
                self.session.update(self.scene.choosing(endings=endings))

        tokens = self.scene.tokens
        after_a_word = tokens is not None and not self.scene.in_decoder and not tokens.labels[-1][-1:].isspace()
        await self.app.push_screen(endings_form(self.scene.state.endings, after_a_word), apply)

    async def action_next_task(self) -> None:
        info, spec = self.scene.info, self.scene.state.model
        if spec and info and set(info.tasks) - {info.task}:
            following = info.tasks[(info.tasks.index(info.task) + 1) % len(info.tasks) if info.task else 0]
            self._views = new_views()
            await self.session.open(structs.replace(spec, task=following))

    async def action_cancel(self) -> None:
        if scene := self.view.go_back(self.scene):
            self._stage.on_side_page = False
            self.session.update(scene)
        else:
            await self.session.cancel()

    async def action_retry(self) -> None:
        await self.session.retry()

    async def action_open(self) -> None:
        from explorer.app.widgets.picker import Picker

        options = self.scene.state.options or ModelSpec("")
        if current := self.scene.state.model:
            # Only the placement carries over. Trust in one model's code, above all, says nothing about another's.
            options = ModelSpec("", device=current.device, dtype=current.dtype)

        async def open_model(name: str | None) -> None:
            if name:
                self._views = new_views()
                await self.session.open(structs.replace(options, name=name))

        await self.app.push_screen(Picker(), open_model)

    async def action_help(self) -> None:
        from explorer.app.widgets.help import Help

        await self.app.push_screen(Help())

    def action_palette(self) -> None:
        self.app.action_command_palette()

    def action_quit(self) -> None:
        self.app.exit()
