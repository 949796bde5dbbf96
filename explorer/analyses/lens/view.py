"""What each layer would answer, beside the curves of the cursor's token."""

from explorer.analyses.lens.draw.curves import lens_curves_panel
from explorer.analyses.lens.draw.grid import columns_that_fit, lens_grid_panel, window_start
from explorer.analyses.lens.question import AskLens, AskLensGrid, Lens, LensGrid
from explorer.app.cursor import stepped
from explorer.app.scene import Scene
from explorer.app.state import Spot
from explorer.app.views.base import Layout, Panels
from explorer.app.views.notices import OTHER_VIEWS, Notice, dated, latest
from explorer.app.views.output import OutputView
from explorer.drawing.lines import message
from explorer.records.base import Record
from explorer.records.inputs import RunId
from explorer.records.questions import Question

_CANDIDATES = 3


class LensView(OutputView):
    def __init__(self) -> None:
        self._on_embedding = False
        """The row above layer 0, where the shared cursor can't go."""

    def spot(self, scene: Scene) -> Spot:
        return Spot(row=int(self._row(scene) == 0))

    def open_at(self, spot: Spot, scene: Scene) -> None:
        self._on_embedding = spot.row > 0

    def data(self, scene: Scene, layout: Layout) -> Record | Question | None:
        position = scene.output_position
        return AskLens(scene.run, position, track=scene.state.track) if scene.run else None

    def side_width(self, width: int) -> int:
        return max(width // 4, 46)

    def offers(self, word: str, scene: Scene) -> bool:
        return word == "layer" or (word != "row" and super().offers(word, scene))

    def questions_about(self, run: RunId, scene: Scene, layout: Layout) -> list[Question]:
        questions: list[Question] = []
        position = scene.output_position
        if layout.main:
            size = columns_that_fit(layout.main.width)
            start = window_start(position, size, len(scene.output_text.ids if scene.output_text else run.ids))
            questions.append(AskLensGrid(run, start, start + size))
        if layout.side:
            questions.append(AskLens(run, position, _CANDIDATES, scene.state.track))
        return questions

    def draw(self, scene: Scene, layout: Layout) -> Panels | Notice:
        if notice := self.decoder_notice(scene):
            return notice
        main, side, row = [], [], self._row(scene)
        if layout.main:
            if isinstance(grid := latest(scene, AskLensGrid, LensGrid, OTHER_VIEWS), Notice):
                return grid
            assert scene.task is not None
            main = dated(lens_grid_panel(grid[0], scene.task, *layout.main, layout.colours, scene.cursor, row), grid[1])
        if layout.side:
            if isinstance(lens := latest(scene, AskLens, Lens, OTHER_VIEWS), Notice):
                return Panels(main, message(lens.text, *layout.side, "across the layers", lens.style)) if main else lens
            side = dated(lens_curves_panel(lens[0], *layout.side, row), lens[1])
        return Panels(main, side)

    def step_layer(self, scene: Scene, steps: int) -> Scene:
        row = stepped(self._row(scene), steps, _rows(scene))
        self._on_embedding = row == 0
        return scene.choosing(layer=max(row - 1, 0))

    def move(self, scene: Scene, steps: int) -> Scene:
        return self.step_layer(scene, steps)

    def _row(self, scene: Scene) -> int:
        return 0 if self._on_embedding and scene.state.layer == 0 else stepped(scene.state.layer, 1, _rows(scene))


def _rows(scene: Scene) -> int:
    (_, grid), (_, lens) = (scene.last(kind) for kind in (AskLensGrid, AskLens))
    if isinstance(grid, LensGrid):
        return len(grid.cells)
    return len(lens.layers) if isinstance(lens, Lens) else len(scene.heads) + 1
