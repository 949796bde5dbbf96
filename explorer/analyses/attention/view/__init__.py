"""Turns the Attention view's keys into scenes, and leaves the drawing to the page that is open."""

from typing import cast, get_args

from explorer.analyses.attention.question import AskAttention, AskHeads, AttentionOptions
from explorer.analyses.attention.results import Order, Score
from explorer.analyses.attention.view.all_heads import MOST_GRID_ZOOM, GridPage, TablePage
from explorer.analyses.attention.view.one_head import ArithmeticPage, MapPage, TextPage
from explorer.analyses.attention.view.page import ADVICE, Page
from explorer.analyses.attention.view.place import place_of
from explorer.analyses.attention.view.strip import shaded_strip
from explorer.app.cursor import stepped
from explorer.app.heads import step_head, step_layer
from explorer.app.repeated import with_own_text, with_repeated
from explorer.app.scene import Scene
from explorer.app.state import Spot, State
from explorer.app.views.base import Layout, Panels
from explorer.app.views.notices import OTHER_VIEWS, Notice, latest
from explorer.app.views.paged import PagedView
from explorer.drawing import palette
from explorer.drawing.lines import Line
from explorer.records.base import Record
from explorer.records.positions import AttentionShape
from explorer.records.questions import AskAttentionShape, Question
from explorer.records.sites import Kind
from explorer.records.tokens import Encoding


class AttentionView(PagedView[Page]):
    dispensable = (
        "key",
        "sink",
        "reverse",
        "words",
        "mean",
        "zoom",
        "text",
        "decoder",
        "choose",
        "arithmetic",
        "repeat",
    )

    def __init__(self) -> None:
        self._grid, self._table = GridPage(), TablePage()
        self._has_begun = self._was_grid = False
        self._other_zoom = 0
        """The grid's while a head is shown, and the head's on the grid."""
        self._head: int | None = None
        self._stepped_to: State | None = None
        """Where the latest step to another head or layer led."""
        self._pages = {
            None: MapPage(),
            "text": TextPage(),
            "arithmetic": ArithmeticPage(),
            "grid": self._grid,
            "table": self._table,
        }

    def spot(self, scene: Scene) -> Spot:
        order = self._table.order if self._open is self._table else Order()
        return Spot(self.page, sort=order.by, ascending=order.ascending)

    def open_at(self, spot: Spot, scene: Scene) -> None:
        self.page, self._was_grid = spot.page, spot.page == "grid"
        if spot.page == "table":
            self._table.order = Order(cast(Score | None, spot.sort), spot.ascending)
            if spot.sort and (scene.state.layer, scene.state.head) == (0, 0):  # no head was named
                self._table.sort(scene, self._table.order)

    def data(self, scene: Scene, layout: Layout) -> Record | Question | None:
        if (place := place_of(scene)) is None:
            return None
        if self._open is self._grid:
            return AskHeads(place.run, place.shape.kind)
        if self._open.has_options:
            return AskAttention.of(place.run, place.head, None, None)
        return self._open.questions(place, layout)[-1]

    def offers(self, word: str, scene: Scene) -> bool:
        if word == "off":
            return True
        if word == "kind":
            return scene.kind is not None
        return word in self._open.words or not any(word in page.words for page in self._pages.values())

    def absorb(self, scene: Scene) -> Scene:
        options, state = scene.options(AttentionOptions), scene.state
        if not self._open.has_options and (options.mean or options.words or state.incoming):
            scene = scene.choosing(key=None, incoming=False) if state.incoming else scene
            scene = scene.setting(mean=False, words=False)
        if options.mean and self._head not in (None, state.head):  # a head was chosen in another view
            scene = scene.setting(mean=False)
        if self._was_grid != (self._open is self._grid):
            scene, self._other_zoom = scene.choosing(zoom=self._other_zoom), state.zoom
        self._head, self._was_grid = state.head, self._open is self._grid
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

    def questions_ahead(self, scene: Scene, layout: Layout) -> list[Question]:
        """Just after a step, the heads on either side. Not another layer's, which some models must run again for."""
        if scene.state != self._stepped_to:
            return []
        return [question for steps in (1, -1) for question in self.questions(step_head(scene, steps), layout)]

    def draw(self, scene: Scene, layout: Layout) -> Panels | Notice:
        advice = "c turns to another kind of attention." if scene.kind else OTHER_VIEWS
        found = latest(scene, AskAttentionShape, AttentionShape, advice)
        if isinstance(found, Notice):
            return found
        if found[0].kind != scene.kind:
            return Notice(
                "running…" if scene.kind == "encoder" else "writing the decoder's text…", advice="Esc cancels."
            )
        layer, head = scene.state.layer, scene.state.head
        heads = found[0].heads[layer] if 0 <= layer < len(found[0].heads) else 0
        if (
            scene.options(AttentionOptions).mean and heads and not 0 <= head < heads
        ):  # the mean has no head, so the worker wouldn't say so
            problem = f"There is no head {head}. Layer {layer} has {heads:,} heads: choose 0 to {heads - 1}."
            return Notice(problem, palette.WARNING, ADVICE)
        return self._open.draw(scene, place_of(scene), layout)

    def strip(self, scene: Scene, tokens: Encoding, width: int, lines: int, colours: str | None) -> list[Line]:
        if place := place_of(scene):
            return shaded_strip(place, tokens, width, lines, colours)
        return super().strip(scene, tokens, width, lines, colours)

    def step_token(self, scene: Scene, steps: int) -> Scene:
        if self._open is self._grid:
            return self.step_head(scene, steps)
        if place := place_of(scene):
            return scene.at(place.stepped(scene.cursor, steps, place.own_side))
        return scene if scene.in_decoder else super().step_token(scene, steps)

    def move(self, scene: Scene, steps: int) -> Scene:
        return self._open.move(place, steps) if (place := place_of(scene)) else scene

    def select(self, scene: Scene) -> Scene:
        self.page = "arithmetic" if self.page in (None, "text") else None
        return scene

    def go_back(self, scene: Scene) -> Scene | None:
        return super().go_back(scene) or (None if scene.state.key is None else scene.choosing(key=None))

    def step_other(self, scene: Scene, steps: int) -> Scene:
        if (place := place_of(scene)) is None:
            return scene
        return self._choosing_other(scene, place.stepped(place.other or 0, steps, place.other_side))

    def choose(self, scene: Scene) -> Scene:
        """The cursor's token, or in cross attention the strongest of the other text's. Again, and none is chosen."""
        if (place := place_of(scene)) is None:
            return scene
        other = place.other if scene.kind == "cross" else scene.cursor
        return scene.choosing(key=None) if other == place.chosen else self._choosing_other(scene, other)

    def zoom(self, scene: Scene, steps: int) -> Scene:
        if self._open is self._grid:
            return scene.choosing(zoom=stepped(scene.state.zoom, steps, MOST_GRID_ZOOM + 1))
        if self.page is None and (place := place_of(scene)):
            return scene.choosing(zoom=stepped(place.zoom, steps, place.deepest_zoom + 1))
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
        return scene.at(cursor).choosing(key=other)

    def switch(self, scene: Scene, option: str) -> Scene:
        if option != "without_sink" and not self._open.has_options:
            self.page = None
        return scene.setting(**{option: not getattr(scene.options(AttentionOptions), option)})

    def reverse(self, scene: Scene) -> Scene:
        if not self._open.has_options:
            self.page = None
        return scene.choosing(key=None, incoming=not scene.state.incoming)

    def step_head(self, scene: Scene, steps: int) -> Scene:
        """Choosing a head ends the mean of them."""
        return self._after_step(step_head(scene, steps).setting(mean=False))

    def step_layer(self, scene: Scene, steps: int) -> Scene:
        return self._after_step(step_layer(scene, steps))

    def next_kind(self, scene: Scene) -> Scene:
        if not (scene.info and scene.info.encoder_decoder):
            return scene.choosing(kind=None)
        kinds = get_args(Kind)
        return scene.choosing(kind=kinds[(kinds.index(scene.kind) + 1) % len(kinds)], key=None)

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

    def _after_step(self, scene: Scene) -> Scene:
        self._stepped_to = scene.state
        return scene

    def _choosing_other(self, scene: Scene, other: int | None) -> Scene:
        if self._open is self._table:
            self._table.sort(scene, Order("link"))
        return scene.choosing(key=other)
