"""Turns the Attention view's keys into scenes, and leaves the drawing to the page that is open."""

from typing import get_args

from explorer.analyses.attention.draw.table import Order
from explorer.analyses.attention.results import AttentionShape
from explorer.analyses.attention.view.all_heads import GridPage, TablePage
from explorer.analyses.attention.view.one_head import ArithmeticPage, MapPage, TextPage
from explorer.analyses.attention.view.page import Page
from explorer.analyses.attention.view.place import place_of
from explorer.analyses.attention.view.strip import shaded_strip
from explorer.app.cursor import stepped
from explorer.app.heads import step_head
from explorer.app.repeated import with_own_text, with_repeated
from explorer.app.scene import Scene
from explorer.app.views.base import Layout, Panels
from explorer.app.views.notices import OTHER_VIEWS, Notice, latest
from explorer.app.views.paged import PagedView
from explorer.drawing.lines import Line
from explorer.records.base import Record
from explorer.records.questions import AskAttention, AskAttentionShape, AskHeads, AskToSave, Question
from explorer.records.sites import Kind
from explorer.records.state import Spot
from explorer.records.tokens import Encoding

_MOST_GRID_ZOOM = 4


class AttentionView(PagedView[Page]):
    def __init__(self) -> None:
        self._grid, self._table = GridPage(), TablePage()
        self._has_begun = False
        self._pages = {
            None: MapPage(),
            "text": TextPage(),
            "arithmetic": ArithmeticPage(),
            "grid": self._grid,
            "table": self._table,
        }

    def spot(self, scene: Scene) -> Spot:
        order = self._table.order if self._open is self._table else Order()
        return Spot(self.page, sort=order.by, ascending=order.ascending, zoom=self._grid.zoom * (self.page == "grid"))

    def open_at(self, spot: Spot, scene: Scene) -> None:
        self.page, self._grid.zoom = spot.page, min(spot.zoom, _MOST_GRID_ZOOM)
        if spot.page == "table" and spot.sort != "change":
            self._table.order = Order(spot.sort, spot.ascending)
            if spot.sort and (scene.state.layer, scene.state.head) == (0, 0):  # no head was named
                self._table.sort(scene, self._table.order)

    def data(self, scene: Scene, layout: Layout) -> Record | Question | None:
        if (place := place_of(scene)) is None:
            return None
        if self._open is self._grid:
            return AskToSave(AskHeads(place.run, place.shape.kind, None))
        if self._open.has_options:
            return AskToSave(AskAttention(place.run, place.head, None, None))
        return self._open.questions(place, layout)[-1]

    def offers(self, word: str, scene: Scene) -> bool:
        if word == "off":
            return True
        if word == "kind":
            return scene.kind is not None
        return word in self._open.words or not any(word in page.words for page in self._pages.values())

    def absorb(self, scene: Scene) -> Scene:
        options = scene.state.attention
        if not self._open.has_options and (options.mean or options.words or options.incoming):
            scene = scene.choosing(other=None) if options.incoming else scene
            scene = scene.attending(mean=False, words=False, incoming=False)
        if self._open is not self._table:
            self._table.leave()
        if scene.shape and not self._has_begun:
            self._has_begun = True
            if scene.state.layer == 0:  # a hybrid's first layers may have no attention
                scene = scene.choosing(layer=scene.shape.first_layer)
        return self._open.absorb(place) if (place := place_of(scene)) else scene

    def questions(self, scene: Scene, layout: Layout) -> list[Question]:
        if scene.run is None:
            return []
        place = place_of(scene)
        about_place = [place.links_question, *self._open.questions(place, layout)] if place else []
        return [AskAttentionShape(scene.run, scene.kind), *about_place]

    def draw(self, scene: Scene, layout: Layout) -> Panels | Notice:
        advice = "c turns to another kind of attention." if scene.kind else OTHER_VIEWS
        found = latest(scene, AskAttentionShape, AttentionShape, advice)
        if isinstance(found, Notice):
            return found
        if found[0].kind != scene.kind:
            return Notice(
                "running…" if scene.kind == "encoder" else "writing the decoder's text…", advice="Esc cancels."
            )
        return self._open.draw(scene, place_of(scene), layout)

    def strip(self, scene: Scene, tokens: Encoding, width: int, lines: int, colours: str | None) -> list[Line]:
        if place := place_of(scene):
            return shaded_strip(place, tokens, width, lines, colours)
        return super().strip(scene, tokens, width, lines, colours)

    def step_token(self, scene: Scene, steps: int) -> Scene:
        if self._open is self._grid:
            return step_head(scene, steps)
        if place := place_of(scene):
            return scene.at(place.stepped(scene.cursor, steps, place.own_side))
        return scene if scene.in_decoder else super().step_token(scene, steps)

    def move(self, scene: Scene, steps: int) -> Scene:
        return self._open.move(place, steps) if (place := place_of(scene)) else scene

    def select(self, scene: Scene) -> Scene:
        self.page = "arithmetic" if self.page in (None, "text") else None
        return scene

    def go_back(self, scene: Scene) -> Scene | None:
        return super().go_back(scene) or (None if scene.state.other is None else scene.choosing(other=None))

    def step_other(self, scene: Scene, steps: int) -> Scene:
        if (place := place_of(scene)) is None:
            return scene
        return self._choosing_other(scene, place.stepped(place.other or 0, steps, place.other_side))

    def choose(self, scene: Scene) -> Scene:
        """The cursor's token, or in cross attention the strongest of the other text's. Again, and none is chosen."""
        if (place := place_of(scene)) is None:
            return scene
        other = place.other if scene.kind == "cross" else scene.cursor
        return scene.choosing(other=None) if other == place.chosen else self._choosing_other(scene, other)

    def zoom(self, scene: Scene, steps: int) -> Scene:
        if self._open is self._grid:
            self._grid.zoom = stepped(self._grid.zoom, steps, _MOST_GRID_ZOOM + 1)
        elif self.page is None and (place := place_of(scene)):
            return scene.attending(zoom=stepped(place.zoom, steps, place.deepest_zoom + 1))
        return scene

    def pan(self, scene: Scene, down: int, across: int) -> Scene:
        """The window follows the cell cursor, so this moves that by half a window."""
        if self.page is not None or (place := place_of(scene)) is None:
            return scene
        own, other = (across, down) if place.incoming else (down, across)
        cursor, other = (
            place.stepped(at, steps * max(place.window_size(side) // 2, 1), side)
            for at, steps, side in ((scene.cursor, own, place.own_side), (place.other_centre, other, place.other_side))
        )
        return scene.at(cursor).choosing(other=other)

    def switch(self, scene: Scene, option: str) -> Scene:
        if option != "without_sink" and not self._open.has_options:
            self.page = None
        scene = scene.choosing(other=None) if option == "incoming" else scene
        return scene.attending(**{option: not getattr(scene.state.attention, option)})

    def next_kind(self, scene: Scene) -> Scene:
        if not (scene.info and scene.info.encoder_decoder):
            return scene.choosing(kind=None)
        kinds = get_args(Kind)
        return scene.choosing(kind=kinds[(kinds.index(scene.kind) + 1) % len(kinds)], other=None)

    def sort(self, scene: Scene) -> Scene:
        self.page = "table"
        self._table.sort(scene, Order(self._table.next_score(scene)))
        return scene

    def reverse_order(self, scene: Scene) -> Scene:
        self.page = "table"
        self._table.sort(scene, Order(self._table.order.by, not self._table.order.ascending))
        return scene

    def repeat(self, scene: Scene) -> Scene:
        if scene.state.set_aside:
            return with_own_text(scene)
        if self._open is self._table:
            self._table.sort(scene, Order("induction"))
        return with_repeated(scene)

    def _choosing_other(self, scene: Scene, other: int | None) -> Scene:
        if self._open is self._table:
            self._table.sort(scene, Order("link"))
        return scene.choosing(other=other)
