"""The Predict view's pages: the prediction, the scored text, endings, and generation."""

from collections.abc import Callable

from rich.style import Style
from textual.geometry import Size

from explorer.analyses.predict.draw.endings import endings_panel
from explorer.analyses.predict.draw.generation import describe_sampling, generation_panel
from explorer.analyses.predict.draw.scores import scores_panel
from explorer.analyses.predict.question import AskEndings, AskMasks, AskScores, Endings, PredictOptions
from explorer.analyses.predict.view.chart import Chart
from explorer.analyses.predict.view.generating import Generating
from explorer.app.scene import Scene
from explorer.app.views.base import Layout, Panels
from explorer.app.views.drafts import Drafts
from explorer.app.views.notices import Notice, dated, latest
from explorer.drawing import heatmap, palette
from explorer.drawing.by_token import label_shading, labels_panel, masks_panel
from explorer.drawing.candidates import prediction_panel
from explorer.drawing.lines import Line, message
from explorer.records.inputs import RunId
from explorer.records.prediction import Prediction
from explorer.records.questions import Question
from explorer.records.scores import Scores
from explorer.records.tasks import TOKEN_LABELS

_FILLERS = 8
_BACK = "Esc goes back to the prediction."


class Page:
    split_from = 120
    has_side = True

    def side_width(self, width: int) -> int:
        return max(width * 2 // 5, 40)

    def position(self, scene: Scene) -> int | None:
        """That of its chart of candidates."""
        return scene.cursor

    def questions(self, run: RunId, scene: Scene, layout: Layout) -> list[Question]:
        raise NotImplementedError

    def draw(self, scene: Scene, layout: Layout) -> Panels | Notice:
        raise NotImplementedError


def masks_of(scene: Scene) -> list[int]:
    if scene.task != "fill-mask" or scene.tokens is None or scene.info is None:
        return []
    return [at for at, id in enumerate(scene.tokens.input.ids) if id == scene.info.mask_id]


class PredictionPage(Page):
    split_from = 100

    def __init__(self, chart: Chart) -> None:
        self._chart, self.has_side = chart, False

    def side_width(self, width: int) -> int:
        return max(width // 4, 44)

    def absorb(self, scene: Scene) -> None:
        self.has_side = scene.task in TOKEN_LABELS or len(masks_of(scene)) > 1

    def questions(self, run: RunId, scene: Scene, layout: Layout) -> list[Question]:
        masks = [AskMasks(run, top=_FILLERS, loss=False)] if layout.side and scene.task == "fill-mask" else []
        return [self._chart.question(run, scene, scene.cursor), *masks]

    def draw(self, scene: Scene, layout: Layout) -> Panels | Notice:
        if isinstance(found := self._chart.found(scene), Notice):
            return found
        if scene.task in TOKEN_LABELS:
            cursor = min(scene.cursor, len(found[0].positions) - 1)
            main = dated(labels_panel(found[0], *layout.main, layout.colours, cursor), found[1]) if layout.main else []
            return Panels(main, self._chart.draw(scene, layout.side) if layout.side else [])
        return Panels(
            self._chart.draw(scene, layout.main) if layout.main else [],
            self._masks(scene, layout.side) if layout.side else [],
        )

    def shading(self, scene: Scene, colours: str | None) -> Callable[[int], Style] | None:
        """For the strip: each token's label, or the selected answer."""
        if scene.task not in (*TOKEN_LABELS, "question-answering") or not (
            chosen := self._chart.candidate(scene, 0, self._chart.selected)
        ):
            return None
        if span := chosen[1].span:
            return lambda at: heatmap.shade(span[0] <= at < span[1], colours)
        found = self._chart.found(scene)
        return None if isinstance(found, Notice) else label_shading(found[0], colours)

    def _masks(self, scene: Scene, size: Size) -> list[Line]:
        if isinstance(found := latest(scene, AskMasks, Prediction, ""), Notice):
            return message(found.text, *size, "masks", found.style)
        return dated(masks_panel(found[0], *size, scene.cursor), found[1])


class ScorePage(Page):
    """Here the cursor's token is the one that is predicted, so the chart is that of the token before it."""

    def __init__(self, chart: Chart) -> None:
        self._chart = chart

    def position(self, scene: Scene) -> int:
        return max(scene.cursor - 1, 0)

    def questions(self, run: RunId, scene: Scene, layout: Layout) -> list[Question]:
        return [self._chart.question(run, scene, self.position(scene)), AskScores(run, scene.state.track)]

    def draw(self, scene: Scene, layout: Layout) -> Panels | Notice:
        if isinstance(found := latest(scene, AskScores, Scores, _BACK), Notice):
            return found
        (record, current), cursor = found, min(scene.cursor, len(found[0].ids) - 1)
        main = dated(scores_panel(record, *layout.main, layout.colours, cursor), current) if layout.main else []
        return Panels(main, self._chart.draw(scene, layout.side) if layout.side else [])


class EndingsPage(Page):
    has_side = False

    def position(self, scene: Scene) -> None:
        return None

    def questions(self, run: RunId, scene: Scene, layout: Layout) -> list[Question]:
        return [AskEndings(run, ending=scene.options(PredictOptions).ending)]

    def draw(self, scene: Scene, layout: Layout) -> Panels | Notice:
        if isinstance(found := latest(scene, AskEndings, Endings, f"E edits the endings. {_BACK}"), Notice):
            return found
        assert layout.main is not None
        current = found[1] and scene.last(AskEndings)[0].ending == scene.options(PredictOptions).ending
        return Panels(dated(endings_panel(found[0], *layout.main), current), [])


class GenerationPage(Page):
    split_from = 76

    def __init__(self, chart: Chart, drafts: Drafts, generating: Generating) -> None:
        self._chart, self._drafts, self._generating = chart, drafts, generating

    def questions(self, run: RunId, scene: Scene, layout: Layout) -> list[Question]:
        return [self._chart.question(run, scene, scene.cursor)]

    def draw(self, scene: Scene, layout: Layout) -> Panels | Notice:
        if failure := self._generating.failure:
            return Notice(failure.message, palette.WARNING, _BACK)
        found, record, going = self._chart.found(scene), self._generating.record(scene), self._generating.is_going
        if isinstance(found, Notice) and (record is None or scene.failure):
            return found
        main, side = [], []
        if layout.main and record:
            step = None if going else self._drafts.step_after(scene, scene.cursor)
            main = generation_panel(record, *layout.main, layout.colours, step, scene.state.sampling)
        elif layout.main:
            advice = "Esc stops it." if going else "g generates, Space writes one token, and S has the settings."
            main = message(
                "running…" if going else describe_sampling(scene.state.sampling),
                *layout.main,
                "generate",
                palette.STRONG,
                advice,
            )
        if layout.side:
            latest_step = self._generating.latest_step(scene)
            side = (
                prediction_panel(latest_step, 0, *layout.side) if latest_step else self._chart.draw(scene, layout.side)
            )
        return Panels(main, side)
