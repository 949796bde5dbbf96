"""The main screen's actions that open a dialog, and what comes of each answer."""

from collections.abc import Callable

from msgspec import structs

from explorer.app.display import Display
from explorer.app.places import Place, earlier_places
from explorer.app.widgets.vocabulary import VocabularySearch
from explorer.records.inputs import ModelSpec, Other, Sampling
from explorer.records.tasks import OVER_VOCABULARY

_MOST_TRACKED = 3


class Dialogs(Display, inherit_bindings=False):
    async def action_find(self) -> None:
        from explorer.analyses.weights.view.finder import Finder

        def reveal(path: str | None) -> None:
            if path is not None:
                self._model_view.reveal(path)
                self.redraw()

        if outline := self._model_view.cursor.outline:
            await self.app.push_screen(Finder(outline), reveal)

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
        elif self.scene.task:
            self._remark("Only tokens can be tracked, and this head gives none.")

    async def action_aim(self, role: str) -> None:
        """Tokens are searched for, and labels taken in turn."""
        if self.scene.task in OVER_VOCABULARY:
            effect = "makes it the target" if role == "target" else "sets it against the target"
            await self._choose_token(effect, lambda id: self.session.update(self.scene.aiming(**{role: id})))
        elif self.scene.task == "question-answering":
            self._remark("The target here is always the likeliest answer.")
        else:
            await self.run_action(f"in_view('next_label', ({role!r},))")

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

    async def action_open(self) -> None:
        from explorer.app.widgets.picker import Picker

        current = self.scene.state.model
        options = current.placing("") if current else self.scene.state.options or ModelSpec("")

        async def open_model(chosen: str | Place | None) -> None:
            if isinstance(chosen, Place):
                await self._resume(chosen, options.trust_remote_code)
            elif chosen:
                await self.session.open(structs.replace(options, name=chosen), before=self._start_views)

        places = earlier_places(but=self._keeper.file) if self._keeper else []
        await self.app.push_screen(Picker(places=places, places_first=current is None), open_model)

    async def _resume(self, place: Place, trust_remote_code: bool) -> None:
        assert place.state.model is not None
        spec = structs.replace(place.state.model, trust_remote_code=trust_remote_code)
        await self.session.open(spec, structs.replace(place.state, model=spec), self._start_views)

    async def action_open_other(self) -> None:
        from explorer.app.widgets.picker import Picker

        def compare(name: str | Place | None) -> None:
            if isinstance(name, str) and (first := self.scene.state.model):
                other = Other(first.placing(name))
                self.session.update(self.view.leave(self.scene).choosing(compared=other, view="compare"))

        await self.app.push_screen(Picker("compare with"), compare)

    async def action_help(self) -> None:
        from explorer.app.widgets.help import Help

        await self.app.push_screen(Help(self.actions, self.scene.state.view))

    def action_palette(self) -> None:
        self.app.action_command_palette()
