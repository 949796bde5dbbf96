"""What the Attention view's pages have in common."""

from typing import TypeVar

from textual.geometry import Size

from explorer.analyses.attention.draw.map import Cell, map_panel
from explorer.analyses.attention.question import AskAttentionMap, AttentionOptions
from explorer.analyses.attention.results import Arithmetic, AttentionMap, Matrix, Surveyed
from explorer.analyses.attention.view.place import MatrixCursor
from explorer.app.cursor import stepped
from explorer.app.scene import Scene
from explorer.app.views.base import Layout, Panels
from explorer.app.views.notices import Notice, dated, latest
from explorer.drawing.lines import Line, message
from explorer.drawing.matrix import resolution
from explorer.records.questions import Question, RunQuestion

ADVICE = "[ ] change the layer, and , . the head. g shows which layers have attention."

R = TypeVar("R", bound=Matrix | Arithmetic | Surveyed)


class Page:
    split_from = 120
    has_side = True
    has_options = False
    """Whether it can show the mean, words, and what looks at a token."""
    words: tuple[str, ...] = ()
    """Its own entries in the footer."""

    def side_width(self, width: int) -> int:
        return max(width // 3, 36)

    def absorb(self, place: MatrixCursor) -> Scene:
        return place.scene

    def questions(self, place: MatrixCursor, layout: Layout) -> list[Question]:
        raise NotImplementedError

    def draw(self, scene: Scene, place: MatrixCursor | None, layout: Layout) -> Panels | Notice:
        """Without a `place`, what there is to draw is an earlier text's."""
        raise NotImplementedError

    def move(self, place: MatrixCursor, steps: int) -> Scene:
        """Down the ranking of the tokens at the other end."""
        if (links := place.links) is None or not links.ranked:
            return place.scene
        chosen = links.chosen(place.chosen)
        rank = 0 if links.masked[chosen] else stepped(links.ranked.index(chosen), steps, len(links.ranked))
        return place.scene.choosing(key=links.others.positions[links.ranked[rank]])


def newest(scene: Scene, question: type[RunQuestion], record: type[R], advice: str = ADVICE) -> tuple[R, bool] | Notice:
    """As `latest`, but never of another kind of attention."""
    found = latest(scene, question, record, advice)
    return found if isinstance(found, Notice) or found[0].kind == scene.kind else Notice("running…")


def map_question(place: MatrixCursor, size: Size | None, whole: bool = False) -> list[Question]:
    if size is None:
        return []
    tokens = max(len(place.shape.queries.labels), len(place.shape.keys.labels))
    return [AskAttentionMap(place.run, place.head, *resolution(tokens, *size), None if whole else place.window)]


def draw_map(scene: Scene, place: MatrixCursor | None, size: Size | None, colours: str | None) -> list[Line]:
    if size is None:
        return []
    found = newest(scene, AskAttentionMap, AttentionMap)
    if isinstance(found, Notice):
        return message(found.text, *size, "attention", found.style)
    (record, current), (asked, _) = found, scene.last(AskAttentionMap)
    cell, zoom = Cell(), 0
    if place and current:
        links = place.links if asked.head == place.head else None
        # The reading names its own tokens, and for a moment after a move those are the earlier ones.
        reading = links.reading(links.chosen(place.chosen)) if links else ""
        query, key = (place.other, scene.cursor) if place.incoming else (scene.cursor, place.other)
        cell, zoom = Cell(query, key, reading), place.zoom if asked.window else 0
    return dated(map_panel(record, *size, colours, cell, scene.options(AttentionOptions).without_sink, zoom), current)
