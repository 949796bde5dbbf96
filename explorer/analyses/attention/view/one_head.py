"""One head: as a heatmap or on the text, beside the cursor's token's bars. And its arithmetic."""

from explorer.analyses.attention.draw.arithmetic import arithmetic_panel
from explorer.analyses.attention.draw.bars import bars_panel
from explorer.analyses.attention.draw.links import Links, links_of
from explorer.analyses.attention.draw.shaded import text_panel
from explorer.analyses.attention.question import AskArithmetic, AskAttention, AttentionOptions
from explorer.analyses.attention.results import Arithmetic, Attention
from explorer.analyses.attention.view.page import Page, draw_map, map_question, newest
from explorer.analyses.attention.view.place import MatrixCursor
from explorer.app.scene import Scene
from explorer.app.views.base import Layout, Panels
from explorer.app.views.notices import Notice, dated
from explorer.drawing.lines import Line
from explorer.records.questions import Question


class MapPage(Page):
    split_from = 76
    has_options = True
    words: tuple[str, ...] = ("token", "row", "key", "zoom", "reverse", "mean", "words", "sink")

    def questions(self, place: MatrixCursor, layout: Layout) -> list[Question]:
        return map_question(place, layout.main)

    def draw(self, scene: Scene, place: MatrixCursor | None, layout: Layout) -> Panels | Notice:
        found = newest(scene, AskAttention, Attention)
        if isinstance(found, Notice):
            return found
        (record, current), (asked, _) = found, scene.last(AskAttention)
        links = links_of(record, asked.position is None)
        chosen = links.chosen(place.chosen if place and place.links else None)
        side = (
            bars_panel(links, *layout.side, chosen, scene.options(AttentionOptions).without_sink) if layout.side else []
        )
        return Panels(self._main(scene, place, links, layout), side and dated(side, current))

    def _main(self, scene: Scene, place: MatrixCursor | None, links: Links, layout: Layout) -> list[Line]:
        return draw_map(scene, place, layout.main, layout.colours)


class TextPage(MapPage):
    split_from = 120
    words = tuple(word for word in MapPage.words if word != "zoom")

    def __init__(self) -> None:
        self._drawn: list[Line] = []

    def questions(self, place: MatrixCursor, layout: Layout) -> list[Question]:
        return []

    def _main(self, scene: Scene, place: MatrixCursor | None, links: Links, layout: Layout) -> list[Line]:
        if layout.main is None:
            return []
        if place is None or place.links is None:
            # Until the answer comes, the last picture stays. It names its own head.
            return self._drawn and dated(self._drawn, place is not None)
        side, other = place.other_side, place.other or 0
        marked = range(other, other) if place.shape.kind == "cross" else place.around(scene.cursor, side)
        chosen = None if place.chosen is None else links.chosen(place.chosen)
        without_sink = scene.options(AttentionOptions).without_sink
        self._drawn = text_panel(links, side, *layout.main, layout.colours, marked, without_sink, chosen)
        return self._drawn


class ArithmeticPage(Page):
    has_side = False
    words = ("token", "row", "key")

    def questions(self, place: MatrixCursor, layout: Layout) -> list[Question]:
        state, ends = place.scene.state, (place.scene.cursor, place.chosen)
        return [AskArithmetic(place.run, state.layer, state.head, *ends, place.shape.kind, arithmetic=True)]

    def draw(self, scene: Scene, place: MatrixCursor | None, layout: Layout) -> Panels | Notice:
        found = newest(scene, AskArithmetic, Arithmetic)
        if isinstance(found, Notice):
            return found
        assert layout.main is not None
        return Panels(dated(arithmetic_panel(found[0], *layout.main, layout.colours), found[1]), [])
