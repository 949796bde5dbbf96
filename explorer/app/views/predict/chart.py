"""The chart of candidates, which most pages have, and the row that is selected in it."""

from textual.geometry import Size

from explorer.app.cursor import stepped
from explorer.app.scene import Scene
from explorer.app.views.base import OTHER_VIEWS, Notice, dated, latest
from explorer.records.prediction import Candidate, Distribution, Prediction
from explorer.records.questions import AskPrediction, RunId
from explorer.records.tasks import TOKEN_LABELS, WHOLE_TEXT, WRITING
from explorer.render.lines import Line, message
from explorer.render.output.candidates import prediction_panel

_CANDIDATES = 100


class Chart:
    def __init__(self) -> None:
        self._about: object = None
        self._count = self._selected = 0

    def question(self, run: RunId, scene: Scene, position: int) -> AskPrediction:
        everywhere = scene.task in (*TOKEN_LABELS, *WHOLE_TEXT)
        sampling = scene.state.sampling if scene.task in WRITING else None
        return AskPrediction(run, None if everywhere else position, _CANDIDATES, scene.state.tracked, sampling)

    def found(self, scene: Scene) -> tuple[Prediction, bool] | Notice:
        other_heads = scene.info and set(scene.info.tasks) - {scene.task}
        return latest(scene, AskPrediction, Prediction, "c turns to another head." if other_heads else OTHER_VIEWS)

    def draw(self, scene: Scene, size: Size) -> list[Line]:
        if isinstance(found := self.found(scene), Notice):
            return message(found.text, *size, "predict", found.style, found.advice)
        (record, current), (asked, _) = found, scene.answers[AskPrediction]
        index = min(scene.cursor, len(record.positions) - 1)
        if (about := (asked.run, asked.position)) != self._about:
            self._about, self._selected = about, 0
        self._count = len(record.positions[index].candidates)
        remarks = scene.tokens.notes if scene.tokens and current and not scene.tokens.cut else ()
        return dated(prediction_panel(record, index, *size, self._selected, remarks), current)

    def move(self, steps: int) -> None:
        self._selected = stepped(self._selected, steps, self._count)

    def chosen(self, scene: Scene, position: int | None) -> tuple[Distribution, Candidate] | None:
        """Only once the chart is that of this text and this position."""
        if scene.run is None or position is None:
            return None
        question = self.question(scene.run, scene, position)
        if not isinstance(record := scene.answer_to(question), Prediction):
            return None
        selected = self._selected if self._about == (question.run, question.position) else 0
        return record.positions[0], record.positions[0].candidates[selected]
