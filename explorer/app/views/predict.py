"""The likeliest tokens at the cursor."""

from explorer.app.cursor import stepped
from explorer.app.scene import Scene
from explorer.app.views.base import Layout, Notice, Panels, View, dated, latest
from explorer.records.prediction import Prediction
from explorer.records.questions import AskPrediction, Question
from explorer.render.prediction import prediction_panel

_CANDIDATES = 100


class PredictView(View):
    def __init__(self) -> None:
        self._prediction: Prediction | None = None
        self._selected = 0

    @property
    def has_side(self) -> bool:
        return False

    def questions(self, scene: Scene, layout: Layout) -> list[Question]:
        return [AskPrediction(scene.run, scene.position, _CANDIDATES)] if scene.run else []

    def draw(self, scene: Scene, layout: Layout) -> Panels | Notice:
        found = latest(scene, AskPrediction, Prediction, "1, 2 and 3 are the other views.")
        if isinstance(found, Notice):
            return found
        prediction, current = found
        if prediction is not self._prediction:
            self._prediction, self._selected = prediction, 0
        assert layout.main is not None
        panel = prediction_panel(prediction, 0, *layout.main, self._selected)
        return Panels(dated(panel, current), [])

    def move(self, scene: Scene, steps: int) -> Scene:
        if self._prediction:
            self._selected = stepped(self._selected, steps, len(self._prediction.positions[0].candidates))
        return scene
