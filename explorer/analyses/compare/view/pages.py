"""The Compare view's pages: the designs, the weights, both answers, the hidden states, and what moved."""

from typing import Generic, TypeVar

from msgspec import structs

from explorer.analyses.compare.draw.answers import answers_panel
from explorer.analyses.compare.draw.designs import config_panel, parameters_panel
from explorer.analyses.compare.draw.shifts import (
    heads_by_shift,
    moved_heads_panel,
    moved_tokens_panel,
    similarity_panel,
)
from explorer.analyses.compare.draw.weights import ChangeRow, changes_panel, ranked_rows, tree_rows, unmatched_panel
from explorer.analyses.compare.question import AskBothAnswers, AskDesigns, AskShifts, AskWeightChanges
from explorer.analyses.compare.results import BothAnswers, Designs, Shifts, WeightChanges
from explorer.app.cursor import stepped
from explorer.app.heads import step_layer
from explorer.app.scene import Scene
from explorer.app.views.base import Layout, Panels
from explorer.records import inputs
from explorer.records.base import Record
from explorer.records.inputs import Given
from explorer.records.questions import Question

R = TypeVar("R", bound=Record)


class Page(Generic[R]):
    record: type[R]
    asks: type[Question]
    has_side = True
    split_from = 140
    words: tuple[str, ...] = ("row",)
    """Its own entries in the footer."""

    def __init__(self) -> None:
        self.selected = 0

    def side_width(self, width: int) -> int:
        return width // 2

    def question(self, scene: Scene, other: inputs.Other) -> Question | None:
        raise NotImplementedError

    def draw(self, record: R, scene: Scene, layout: Layout) -> Panels:
        raise NotImplementedError

    def move(self, record: R, scene: Scene, steps: int) -> Scene:
        raise NotImplementedError


class DesignsPage(Page[Designs]):
    record, asks = Designs, AskDesigns

    def question(self, scene: Scene, other: inputs.Other) -> AskDesigns:
        return AskDesigns(other)

    def draw(self, record: Designs, scene: Scene, layout: Layout) -> Panels:
        return Panels(
            parameters_panel(record.names, record.parameters, *layout.main) if layout.main else [],
            config_panel(record.config, record.same_config, *layout.side, self.selected) if layout.side else [],
        )

    def move(self, record: Designs, scene: Scene, steps: int) -> Scene:
        self.selected = stepped(self.selected, steps, len(record.config) + len(record.same_config))
        return scene


class WeightsPage(Page[WeightChanges]):
    record, asks, words = WeightChanges, AskWeightChanges, ("row", "sort")

    def __init__(self) -> None:
        super().__init__()
        self.is_sorted = False
        self._toggled: set[str] = set()

    def side_width(self, width: int) -> int:
        return width // 3

    def question(self, scene: Scene, other: inputs.Other) -> AskWeightChanges:
        return AskWeightChanges(other)

    def draw(self, record: WeightChanges, scene: Scene, layout: Layout) -> Panels:
        rows = self._rows(record)
        return Panels(
            changes_panel(record, rows, *layout.main, min(self.selected, len(rows) - 1)) if layout.main else [],
            unmatched_panel(record, *layout.side) if layout.side else [],
        )

    def move(self, record: WeightChanges, scene: Scene, steps: int) -> Scene:
        self.selected = stepped(self.selected, steps, len(self._rows(record)))
        return scene

    def toggle(self, record: WeightChanges) -> None:
        if not self.is_sorted and self.selected < len(rows := self._rows(record)):
            self._toggled ^= {rows[self.selected].path}

    def _rows(self, record: WeightChanges) -> list[ChangeRow]:
        return ranked_rows(record.tensors) if self.is_sorted else tree_rows(record, self._toggled)


class AnswersPage(Page[BothAnswers]):
    record, asks, has_side, words = BothAnswers, AskBothAnswers, False, ("token", "row", "mask", "undo")

    def __init__(self) -> None:
        super().__init__()
        self._about: BothAnswers | None = None

    def question(self, scene: Scene, other: inputs.Other) -> AskBothAnswers | None:
        return AskBothAnswers(scene.run, other, scene.position, given=_given(scene)) if scene.run else None

    def draw(self, record: BothAnswers, scene: Scene, layout: Layout) -> Panels:
        if record is not self._about:
            count = len(first.positions[0].candidates) if (first := record.predictions[0]) else 0
            self._about, self.selected = record, 0 if self._about else stepped(self.selected, 0, count)
        assert layout.main is not None
        return Panels(answers_panel(record, *layout.main, layout.colours, self.selected), [])

    def move(self, record: BothAnswers, scene: Scene, steps: int) -> Scene:
        if first := record.predictions[0]:
            self.selected = stepped(self.selected, steps, len(first.positions[0].candidates))
        return scene


class HiddenPage(Page[Shifts]):
    record, asks, has_side = Shifts, AskShifts, False
    words: tuple[str, ...] = ("token", "layer")

    def question(self, scene: Scene, other: inputs.Other) -> AskShifts | None:
        return AskShifts(scene.run, other, given=_given(scene)) if scene.run else None

    def draw(self, record: Shifts, scene: Scene, layout: Layout) -> Panels:
        assert layout.main is not None
        return Panels(similarity_panel(record, *layout.main, layout.colours, (scene.state.layer, scene.position)), [])

    def move(self, record: Shifts, scene: Scene, steps: int) -> Scene:
        return step_layer(scene, steps)


class MovedPage(HiddenPage):
    has_side, split_from, words = True, 76, ("row",)

    def side_width(self, width: int) -> int:
        return width * 3 // 5

    def draw(self, record: Shifts, scene: Scene, layout: Layout) -> Panels:
        cursor = (scene.state.layer, scene.state.head) if self.selected else None
        return Panels(
            moved_heads_panel(record, *layout.main, cursor) if layout.main else [],
            moved_tokens_panel(record, *layout.side) if layout.side else [],
        )

    def move(self, record: Shifts, scene: Scene, steps: int) -> Scene:
        """The first move goes to the top, wherever the cursor's head is."""
        if not (heads := [(head.layer, head.head) for head in heads_by_shift(record)]):
            return scene
        cursor = scene.state.layer, scene.state.head
        layer, head = heads[stepped(heads.index(cursor), steps, len(heads)) if self.selected and cursor in heads else 0]
        self.selected = 1
        return scene.choosing(layer=layer, head=head, kind=scene.kind and "encoder")


def _given(scene: Scene) -> Given | None:
    """A text that fits the first model can be too long for the second, which then gets its start."""
    return scene.given and structs.replace(scene.given, overflow="cut")
