"""Where the cursor is in the matrix: its own token on one side, and the other token on the other."""

from dataclasses import dataclass

from explorer.analyses.attention.draw.links import Links, links_of
from explorer.analyses.attention.question import AskAttention, AttentionOptions
from explorer.analyses.attention.results import Attention, HeadId, index_of
from explorer.app.cursor import stepped
from explorer.app.scene import Scene
from explorer.compat.caching import cached_property
from explorer.errors import from_start
from explorer.records.inputs import RunId, Span
from explorer.records.positions import AttentionShape, Side

SMALLEST_WINDOW = 6


@dataclass(frozen=True)
class MatrixCursor:
    scene: Scene
    run: RunId
    shape: AttentionShape

    @property
    def incoming(self) -> bool:
        return self.scene.state.incoming

    @property
    def head(self) -> HeadId:
        state, options = self.scene.state, self.scene.options(AttentionOptions)
        return HeadId(state.layer, None if options.mean else state.head, self.shape.kind, options.words)

    @property
    def own_side(self) -> Side:
        return self.shape.keys if self.incoming else self.shape.queries

    @property
    def other_side(self) -> Side:
        return self.shape.queries if self.incoming else self.shape.keys

    def starts(self, side: Side) -> list[int] | range:
        """Where each row or column begins."""
        return side.word_starts if self.head.words else range(len(side.labels))

    def around(self, position: int, side: Side) -> range:
        """The token, or its whole word."""
        starts = self.starts(side)
        index = index_of(position, starts)
        return range(starts[index], starts[index + 1] if index + 1 < len(starts) else len(side.labels))

    def stepped(self, position: int, steps: int, side: Side) -> int:
        starts = self.starts(side)
        return starts[stepped(index_of(position, starts), steps, len(starts))]

    @property
    def chosen(self) -> int | None:
        """The other token, if the user has chosen one."""
        other = self.scene.state.key
        count = len(self.other_side.labels)
        return None if other is None else stepped(from_start(other, count), 0, count)

    @property
    def other(self) -> int | None:
        """The chosen token, or else the strongest."""
        if self.chosen is None and self.links:
            return self.links.others.positions[self.links.chosen(None)]
        return self.chosen

    @property
    def links_question(self) -> AskAttention:
        ends = (None, self.scene.cursor) if self.incoming else (self.scene.cursor, None)
        return AskAttention.of(self.run, self.head, *ends)

    @cached_property
    def links(self) -> Links | None:
        """Of this text and head. Just after a move they are still the earlier token's."""
        asked, answer = self.scene.last(AskAttention)
        if not isinstance(answer, Attention) or asked is None or (asked.run, asked.head_id()) != (self.run, self.head):
            return None
        return links_of(answer, self.incoming) if (asked.position is None) == self.incoming else None

    def window_size(self, side: Side) -> int:
        count = len(self.starts(side))
        return min(max(-(-count // 2**self.zoom), SMALLEST_WINDOW), count)

    @property
    def deepest_zoom(self) -> int:
        longest = max(len(self.starts(self.shape.queries)), len(self.starts(self.shape.keys)))
        return max((longest // SMALLEST_WINDOW).bit_length() - 1, 0)

    @property
    def zoom(self) -> int:
        return min(self.scene.state.zoom, self.deepest_zoom)

    @property
    def other_centre(self) -> int:
        """Until a token is chosen, a window stays on the diagonal, which the strongest key would jump away from."""
        return (self.other or 0) if self.chosen is not None or self.shape.kind == "cross" else self.scene.cursor

    @property
    def window(self) -> tuple[Span, Span] | None:
        if not self.zoom:
            return None
        own, other = self._span(self.scene.cursor, self.own_side), self._span(self.other_centre, self.other_side)
        return (other, own) if self.incoming else (own, other)

    def _span(self, position: int, side: Side) -> Span:
        """It turns half a window at a time, so that most moves redraw only the cursor."""
        starts, size = self.starts(side), self.window_size(side)
        step = max(size // 2, 1)
        start = max(min(index_of(position, starts) // step * step - step // 2, len(starts) - size), 0)
        return start, start + size


def place_of(scene: Scene) -> MatrixCursor | None:
    """None until the run is known."""
    return MatrixCursor(scene, scene.run, scene.shape) if scene.run and scene.shape else None
