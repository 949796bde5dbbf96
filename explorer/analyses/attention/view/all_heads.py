"""All heads at once, as thumbnails or as a table, beside the cursor's head in full."""

from textual.geometry import Size

from explorer.analyses.attention.draw.grid import grid_panel, tiling
from explorer.analyses.attention.draw.table import table_panel
from explorer.analyses.attention.question import AskHeads, AskThumbnails, AttentionOptions
from explorer.analyses.attention.results import Heads, Order, Score, Thumbnails, in_order, scores_of
from explorer.analyses.attention.view.page import Page, draw_map, map_question, newest
from explorer.analyses.attention.view.place import MatrixCursor
from explorer.app.cursor import stepped
from explorer.app.heads import step_layer
from explorer.app.scene import Scene
from explorer.app.views.base import Layout, Panels
from explorer.app.views.notices import Notice, dated
from explorer.drawing.lines import Line
from explorer.records.questions import Question

MOST_GRID_ZOOM = 4
_BACK = "Esc goes back to one head."


class _BesideTheHead(Page):
    def draw(self, scene: Scene, place: MatrixCursor | None, layout: Layout) -> Panels | Notice:
        main = self._main(scene, layout.main, layout.colours) if layout.main else []
        return main if isinstance(main, Notice) else Panels(main, draw_map(scene, place, layout.side, layout.colours))

    def _main(self, scene: Scene, size: Size, colours: str | None) -> list[Line] | Notice:
        raise NotImplementedError


class GridPage(_BesideTheHead):
    split_from = 150
    words = ("zoom", "sink")

    def absorb(self, place: MatrixCursor) -> Scene:
        return place.scene.choosing(zoom=min(place.scene.state.zoom, MOST_GRID_ZOOM))

    def questions(self, place: MatrixCursor, layout: Layout) -> list[Question]:
        questions = map_question(place, layout.side, whole=True)
        if layout.main:
            tiles = tiling(place.shape.heads, *layout.main, place.scene.state.zoom)
            questions.append(AskThumbnails(place.run, place.shape.kind, *tiles.resolution))
        return questions

    def _main(self, scene: Scene, size: Size, colours: str | None) -> list[Line] | Notice:
        found = newest(scene, AskThumbnails, Thumbnails, _BACK)
        if isinstance(found, Notice):
            return found
        (record, current), state = found, scene.state
        tiles, cursor = tiling(record.heads, *size, state.zoom), (state.layer, state.head)
        return dated(
            grid_panel(record, tiles, *size, colours, cursor, scene.options(AttentionOptions).without_sink), current
        )

    def move(self, place: MatrixCursor, steps: int) -> Scene:
        return step_layer(place.scene, steps)


class TablePage(_BesideTheHead):
    split_from = 130
    words = ("token", "row", "sort", "choose", "key", "repeat")

    def __init__(self) -> None:
        self.order = Order()
        self._at_top: tuple[int, int] | None = None
        """After a sort, the first page stays up for as long as the cursor is on this head."""
        self._leading = False
        """And until the table is complete, the cursor keeps to its first row."""

    def sort(self, scene: Scene, order: Order) -> None:
        self.order, self._at_top, self._leading = order, (scene.state.layer, scene.state.head), True

    def leave(self) -> None:
        self._at_top, self._leading = None, False

    def next_score(self, scene: Scene) -> Score | None:
        choices: list[Score | None] = [None, *scores_of(scene.kind, scene.state.key is not None)]
        return choices[(choices.index(self.order.by) + 1) % len(choices)] if self.order.by in choices else None

    def absorb(self, place: MatrixCursor) -> Scene:
        scene = place.scene
        if self.order.by == "link" and place.chosen is None:
            self.order, self._at_top = Order(), None
        if self._at_top != (scene.state.layer, scene.state.head):
            self.leave()
        elif self._leading and isinstance(record := scene.answer_to(self._question(place)), Heads):
            first = in_order(record, self.order)[0]
            self._at_top, self._leading = (first.layer, first.head), record.is_partial
            return scene.choosing(layer=first.layer, head=first.head)
        return scene

    def questions(self, place: MatrixCursor, layout: Layout) -> list[Question]:
        return [*map_question(place, layout.side, whole=True), self._question(place)]

    def _main(self, scene: Scene, size: Size, colours: str | None) -> list[Line] | Notice:
        found = newest(scene, AskHeads, Heads, _BACK)
        if isinstance(found, Notice):
            return found
        (record, current), cursor = found, (scene.state.layer, scene.state.head)
        keys = "{ } choose a token, and that" if record.kind == "cross" else "Space on a token"
        advice = "" if record.link or self.order.by else f"{keys} ranks heads by their attention to it"
        if self.order.by in ("duplicate_token", "induction") and all(head.induction is None for head in record.heads):
            advice = "no token comes twice: press R"
        return dated(table_panel(record, self.order, *size, colours, cursor, advice, bool(self._at_top)), current)

    def move(self, place: MatrixCursor, steps: int) -> Scene:
        state = place.scene.state
        if (record := _latest_table(place.scene)) is None:
            return place.scene
        heads = [(head.layer, head.head) for head in in_order(record, self.order)]
        at = heads.index((state.layer, state.head)) if (state.layer, state.head) in heads else -1
        if self._at_top and at > 0:  # the ranking has changed under the cursor, which may be pages away
            at, steps, self._at_top = 0, 0, None
        layer, head = heads[stepped(at, steps, len(heads))]
        return place.scene.choosing(layer=layer, head=head)

    def _question(self, place: MatrixCursor) -> AskHeads:
        return AskHeads(place.run, place.shape.kind, None if place.chosen is None else place.scene.cursor, place.chosen)


def _latest_table(scene: Scene) -> Heads | None:
    _, record = scene.last(AskHeads)
    return record if isinstance(record, Heads) else None
