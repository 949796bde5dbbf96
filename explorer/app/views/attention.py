"""One head's heatmap, and where the cursor's token looks."""

from explorer.app.cursor import stepped
from explorer.app.scene import Scene
from explorer.app.views.base import Layout, Notice, Panels, View, dated, latest
from explorer.records.attention import Attention, AttentionMap
from explorer.records.questions import AskAttention, AskAttentionMap, Question
from explorer.render.attention_map import map_panel
from explorer.render.attention_row import ranked_keys, row_panel
from explorer.render.lines import message
from explorer.render.matrix import resolution

_ADVICE = "[ ] change the layer, and , . the head. 1, 2 and 4 are the other views."


class AttentionView(View):
    split_from = 76

    def __init__(self) -> None:
        self._row: Attention | None = None
        self._keys: list[int] = []
        self._selected = 0

    def side_width(self, width: int) -> int:
        return max(width // 3, 36)

    def questions(self, scene: Scene, layout: Layout) -> list[Question]:
        if scene.run is None:
            return []
        head = scene.run, scene.state.layer, scene.state.head
        questions: list[Question] = [AskAttention(*head, scene.position)]
        if layout.main:
            questions.append(AskAttentionMap(*head, *resolution(len(scene.run.ids), *layout.main)))
        return questions

    def draw(self, scene: Scene, layout: Layout) -> Panels | Notice:
        found = latest(scene, AskAttention, Attention, _ADVICE)
        if isinstance(found, Notice):
            return found
        row, current = found
        if row is not self._row:
            self._row, self._keys, self._selected = row, ranked_keys(row), 0
        side = dated(row_panel(row, *layout.side, self._selected), current) if layout.side else []
        if layout.main is None:
            return Panels([], side)

        found_map = latest(scene, AskAttentionMap, AttentionMap, _ADVICE)
        if isinstance(found_map, Notice):
            return Panels(message(found_map.text, *layout.main, "attention", found_map.style), side)
        cells, map_current = found_map
        query = scene.position if map_current else None
        key = self._keys[self._selected] if current and map_current and self._keys else None
        return Panels(dated(map_panel(cells, *layout.main, layout.colours, query, key), map_current), side)

    def move(self, scene: Scene, steps: int) -> Scene:
        self._selected = stepped(self._selected, steps, len(self._keys))
        return scene
