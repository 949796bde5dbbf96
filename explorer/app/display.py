"""Lays out the screen, and draws the scene on it."""

import asyncio

from msgspec import structs
from rich.segment import Segment
from textual.app import ComposeResult
from textual.screen import Screen

from explorer.app import chrome
from explorer.app.actions import Action
from explorer.app.guide import Guide, within_reach
from explorer.app.keys import actions_with
from explorer.app.places import Keeper
from explorer.app.scene import Scene
from explorer.app.session import Session
from explorer.app.state import State
from explorer.app.views.base import Layout, View
from explorer.app.views.catalogue import Views
from explorer.app.views.notices import opening_notice, tokens_notice
from explorer.app.widgets.editor import Editor
from explorer.app.widgets.picture import Picture
from explorer.app.widgets.stage import Stage
from explorer.app.widgets.texts import Texts
from explorer.app.widgets.vocabulary import VocabularySearch
from explorer.drawing import palette
from explorer.drawing.lines import Line, beside, wrap
from explorer.records.preferences import Preferences
from explorer.records.questions import AskVocabulary, Question
from explorer.records.tokens import Vocabulary
from explorer.service.link import Link

_ROWS_PER_TEXT_LINE = 16
_SECONDS_BEFORE_KEEPING = 0.3


class Display(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = ""

    def __init__(self, state: State, link: Link | None, preferences: Preferences, guide: Guide | None) -> None:
        super().__init__()
        self.session = Session(state, link, self, self.redraw)
        self.actions = actions_with(preferences.keys)
        self._keeper = Keeper() if preferences.resume else None
        self._opened_with = state
        self._views, self._guide = Views(), guide
        self._header, self._strip, self._tabs, self._footer = map(Picture, ("header", "strip", "tabs", "footer"))
        self._texts, self._stage, self._banner = Texts(), Stage(), Picture("banner")
        self._caption = Picture("caption")
        self._start_views(self.scene)

    def compose(self) -> ComposeResult:
        yield from (self._header, self._texts, self._strip, self._tabs, self._stage)
        yield from (self._banner, self._caption, self._footer)

    async def on_mount(self) -> None:
        self.screen_layout_refresh_signal.subscribe(self, lambda _: self.redraw())
        self.session.listen()

    async def on_unmount(self) -> None:
        await self.wind_up()

    async def wind_up(self) -> None:
        await asyncio.gather(self.session.close(), self._keep_place())

    @property
    def scene(self) -> Scene:
        return self.session.scene

    @property
    def view(self) -> View:
        return self._views[self.scene.state.view]

    @property
    def view_layout(self) -> Layout:
        return self._stage.layout_for(self.view)

    @property
    def whole_state(self) -> State:
        """With where the user is within the view."""
        spot = structs.replace(self.view.spot(self.scene), side=self._stage.on_side_page)
        return structs.replace(self.scene.state, spot=spot)

    def _start_views(self, scene: Scene) -> None:
        self._views.clear()
        self._views[scene.state.view].open_at(scene.state.spot, scene)
        self._stage.on_side_page = scene.state.spot.side

    @property
    def _editor(self) -> Editor:
        """The one being typed in."""
        return self.focused if isinstance(self.focused, Editor) else self._texts.first

    def redraw(self) -> None:
        questions = self._settle()
        while self.session.recall(questions):
            questions = self._settle()
        scene, layout, (width, height) = self.scene, self.view_layout, self.size
        self._note_place()
        self.session.ask(questions, self.view.questions_ahead(scene, layout))
        if not self._stage.size.width:
            return

        text_lines = max(height // _ROWS_PER_TEXT_LINE, 1)
        tokens = scene.tokens if tokens_notice(scene) is None else None
        strip = self.view.strip(scene, tokens, width, text_lines, layout.colours) if tokens else [[]]
        self._strip.styles.height = len(strip)
        self._strip.show(strip)
        self._texts.show(scene, self.view, tokens, text_lines + 1, undoable=self._guide is not None)
        self._header.show([chrome.header(scene, self.session.is_running, width)])
        self._tabs.show([chrome.tabs(scene, width)])
        self._footer.show([chrome.footer(filter(self._is_worth_listing, self.actions), self.view.dispensable, width)])
        _, vocabulary = scene.last(AskVocabulary)
        if isinstance(vocabulary, Vocabulary) and isinstance(self.app.screen, VocabularySearch):
            self.app.screen.supply(vocabulary)
        notice = self._stage.show(self.view, scene)
        # A view that has something to show must not hide why the model isn't running.
        halted = opening_notice(scene) if scene.failure or scene.is_asking else None
        banner = wrap(f"{halted.text} {halted.advice}", width - 2, halted.style) if halted and halted != notice else []
        if scene.suspension:
            banner += wrap(scene.suspension, width - 2, palette.WARNING)
        self._banner.styles.height = len(banner)
        self._banner.show([[Segment(" "), *line] for line in banner])
        caption = self._guide.lines(scene, self.actions, width) if self._guide else []
        self._caption.styles.height = len(caption)
        self._caption.show(caption)
        self.carry_on()

    def _settle(self) -> list[Question]:
        """Lets the view take in the scene, and returns all that is wanted of it."""
        scene = within_reach(self.scene) if self._guide and self._guide.is_fitted else self.scene
        scene = self.session.scene = self.view.absorb(scene)
        if not self._stage.size.width:
            return []
        questions = [*self.other_questions(), *self.view.questions(scene, self.view_layout)]
        if isinstance(self.app.screen, VocabularySearch) and scene.info:
            questions.insert(0, AskVocabulary(scene.info.provisional))
        return questions

    def other_questions(self) -> list[Question]:
        """Besides the view's."""
        return []

    def carry_on(self) -> None:
        """With whatever was waiting for an answer."""

    def as_text(self) -> str:
        return self._stage.as_text()

    def as_picture(self) -> list[Line]:
        """In true colour, whatever the terminal has."""
        scene, width = self.scene, self.size.width
        layout = self.view_layout._replace(colours="truecolor")
        tokens = scene.tokens if tokens_notice(scene) is None else None
        strip = self.view.strip(scene, tokens, width, len(self._strip.lines), layout.colours) if tokens else []
        main, side = self._stage.panels(self.view, scene, layout)[0]
        stage = beside(main, side) if main else side
        return [*self._header.lines, *strip, *self._tabs.lines, *stage, *self._banner.lines, *self._caption.lines[1:]]

    def remark(self, remark: str) -> None:
        self.session.update(self.scene.choosing(remark=remark))

    def _note_place(self) -> None:
        """Not that in a model which is only in memory, or in a tour, or an untouched sample."""
        state = self.whole_state
        is_untouched = (self._guide and not self._guide.has_ended) or (
            state.uses_sample and structs.replace(state, remark="") == self._opened_with
        )
        if self._keeper and state.model and self.scene.home != "borrowed" and not is_untouched:  # noqa: SIM102
            if self._keeper.note(state):
                self.set_timer(_SECONDS_BEFORE_KEEPING, lambda: self.run_worker(self._keep_place()))

    async def _keep_place(self) -> None:
        if self._keeper:
            await asyncio.to_thread(self._keeper.write)

    def applies(self, action: Action) -> bool:
        if isinstance(self.focused, Editor):
            return "editor" in action.where
        if "tour" in action.where:
            return self._guide is not None and (not self._guide.has_ended or action.call == "tour_step(-1)")
        return self.scene.state.view in action.where

    def _is_worth_listing(self, action: Action) -> bool:
        if not (action.footer and action.keys and self.applies(action)):
            return False
        if self._guide and any(
            action.keys[0] in one.keys and self.applies(one) for one in self.actions if "tour" in one.where
        ):
            return False
        scene = self.scene
        useful = {
            "page": self._stage.has_pages(self.view),
            "cancel": scene.is_opening and not scene.is_asking,
            "download": scene.is_asking,
            "decoder": scene.state.analysis.cursor == "attention" and scene.kind in ("decoder", "cross"),
            "retry": scene.failure is not None or scene.is_cancelled,
        }
        return useful.get(action.footer, True) and self.view.offers(action.footer, scene)
