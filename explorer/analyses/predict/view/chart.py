"""The chart of candidates, which most pages have, and the row that is selected in it."""

from textual.geometry import Size

from explorer.analyses.predict.question import AskPrediction
from explorer.app.cursor import stepped
from explorer.app.scene import Scene
from explorer.app.views.notices import OTHER_VIEWS, Notice, dated, latest
from explorer.drawing.candidates import prediction_panel
from explorer.drawing.lines import Line, message
from explorer.records.inputs import RunId
from explorer.records.prediction import Candidate, Distribution, Prediction
from explorer.records.tasks import TOKEN_LABELS, WHOLE_TEXT, WRITING

_CANDIDATES = 100


class Chart:
    def __init__(self) -> None:
        self._place: object = None
        self._count = _CANDIDATES
        self.selected = 0
        self.first_row = 0
        """Where the selection starts, until the first chart has been shown."""
        self.is_shown = False

    def follow(self, scene: Scene, position: int | None) -> None:
        """The selection starts again at each new place, whether or not its chart has come."""
        if (place := (scene.prompt, None if scene.task in WHOLE_TEXT else position)) != self._place:
            self._place, self.selected = place, self.first_row

    def move(self, steps: int) -> None:
        self.selected = stepped(self.selected, steps, self._count)

    def question(self, run: RunId, scene: Scene, position: int | None) -> AskPrediction:
        everywhere = scene.task in (*TOKEN_LABELS, *WHOLE_TEXT)
        sampling = scene.state.sampling if scene.task in WRITING else None
        return AskPrediction(
            run, None if everywhere else position, _CANDIDATES, scene.state.track, sampling, loss=False
        )

    def found(self, scene: Scene) -> tuple[Prediction, bool] | Notice:
        advice = "c turns to another head." if scene.has_other_tasks else OTHER_VIEWS
        return latest(scene, AskPrediction, Prediction, advice)

    def draw(self, scene: Scene, size: Size) -> list[Line]:
        if isinstance(found := self.found(scene), Notice):
            return message(found.text, *size, "predict", found.style, found.advice)
        (record, current), self.is_shown = found, True
        self.first_row = 0
        index = min(scene.cursor, len(record.positions) - 1)
        self._count = len(record.positions[index].candidates)
        remarks = scene.tokens.notes if scene.tokens and current and not scene.tokens.cut else ()
        return dated(prediction_panel(record, index, *size, min(self.selected, self._count - 1), remarks), current)

    def candidate(self, scene: Scene, position: int | None, row: int) -> tuple[Distribution, Candidate] | None:
        """Only once the chart is that of this text and this position."""
        record = (
            scene.answer_to(self.question(scene.run, scene, position)) if scene.run and position is not None else None
        )
        if not isinstance(record, Prediction):
            return None
        candidates = record.positions[0].candidates
        return record.positions[0], candidates[min(row, len(candidates) - 1)]
