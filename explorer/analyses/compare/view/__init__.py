"""Turns the Compare view's keys into scenes, and leaves the drawing to the page that is open."""

from typing import Any

from explorer.analyses.compare.results import BothAnswers, WeightChanges
from explorer.analyses.compare.view.pages import AnswersPage, DesignsPage, HiddenPage, MovedPage, Page, WeightsPage
from explorer.app.scene import Scene
from explorer.app.state import Spot
from explorer.app.views.base import Dialog, Layout, Panels
from explorer.app.views.drafts import Drafts
from explorer.app.views.notices import CANCELLED, Notice, dated, opening_notice, tokens_notice
from explorer.app.views.paged import PagedView
from explorer.app.widgets.picker import Picker
from explorer.drawing import palette
from explorer.drawing.progress import describe_progress
from explorer.records.base import Record
from explorer.records.inputs import Other
from explorer.records.questions import Question, run_of
from explorer.records.status import Failure, Waiting

_ADVICE = "c, w, a, v and f are the pages, and O opens another model."


class CompareView(PagedView[Page[Any]]):
    dispensable = ("layer", "token", "edit", "config")

    def __init__(self) -> None:
        self._weights, self._answers, self._drafts = WeightsPage(), AnswersPage(), Drafts()
        self._pages = {
            None: DesignsPage(),
            "weights": self._weights,
            "answers": self._answers,
            "hidden": HiddenPage(),
            "moved": MovedPage(),
        }

    def turn_to(self, scene: Scene, page: str | None) -> Scene:
        self.page = page
        return scene

    def open_other(self, scene: Scene) -> Dialog:
        def compare(scene: Scene, name: str) -> Scene:
            first = scene.state.model
            return scene.choosing(compared=Other(first.placing(name)), view="compare") if first else scene

        return Dialog(Picker("compare with"), compare)

    def spot(self, scene: Scene) -> Spot:
        is_sorted = self._open is self._weights and self._weights.is_sorted
        return Spot(self.page, row=self._open.selected, sort="change" if is_sorted else None)

    def open_at(self, spot: Spot, scene: Scene) -> None:
        self.page, self._weights.is_sorted = spot.page, spot.sort == "change"
        self._open.selected = spot.row

    def offers(self, word: str, scene: Scene) -> bool:
        useful = {"mask": scene.task == "fill-mask", "undo": self._drafts.can_undo(scene)}
        if any(word in page.words for page in self._pages.values()):
            return word in self._open.words and useful.get(word, True)
        return super().offers(word, scene)

    def absorb(self, scene: Scene) -> Scene:
        return self._drafts.absorb(scene)

    def questions(self, scene: Scene, layout: Layout) -> list[Question]:
        question = self._open.question(scene, scene.state.compared) if scene.state.compared else None
        return [*self._drafts.questions(), *([question] if question else [])]

    def draw(self, scene: Scene, layout: Layout) -> Panels | Notice:
        if (other := scene.state.compared) is None:
            return Notice("There is no second model yet.", advice="Press O to open one, or start with --compare.")
        if scene.is_opening or (scene.failure and not scene.connected):
            return opening_notice(scene)
        wanted, (asked, answer) = self._open.question(scene, other), scene.last(self._open.asks)
        if wanted is None or run_of(wanted):
            if notice := opening_notice(scene) if scene.failure else tokens_notice(scene):
                return notice
            if scene.is_cancelled:
                return CANCELLED
        if asked == wanted and isinstance(answer, Failure):
            return Notice(answer.message, palette.WARNING, _ADVICE)
        if asked == wanted and isinstance(answer, Waiting):
            return Notice(
                f"{other.spec.name}: {describe_progress(answer.progress)}…", advice="Another page or view cancels."
            )
        if asked is None or asked.other != other or not isinstance(answer, self._open.record):
            return Notice("comparing…")
        current = run_of(asked) in (None, scene.run)
        return Panels(*(panel and dated(panel, current) for panel in self._open.draw(answer, scene, layout)))

    def move(self, scene: Scene, steps: int) -> Scene:
        return self._open.move(record, scene, steps) if (record := self._record(scene)) else scene

    def select(self, scene: Scene) -> Scene:
        record = self._record(scene)
        if isinstance(record, WeightChanges):
            self._weights.toggle(record)
        elif (
            isinstance(record, BothAnswers)
            and (first := record.predictions[0])
            and first.task in ("fill-mask", "next-token")
        ):
            chosen = first.positions[0].candidates[self._answers.selected]
            return self._drafts.put(scene, scene.position + (first.task == "next-token"), chosen.id)
        return scene.choosing(view="attention") if record and self.page == "moved" else scene

    def sort(self, scene: Scene) -> Scene:
        self.page, self._weights.is_sorted, self._weights.selected = "weights", not self._weights.is_sorted, 0
        return scene

    def mask(self, scene: Scene) -> Scene:
        self.page = "answers"
        return self._drafts.mask(scene)

    def undo(self, scene: Scene) -> Scene:
        return self._drafts.undo(scene)

    def _record(self, scene: Scene) -> Record | None:
        question = self._open.question(scene, scene.state.compared) if scene.state.compared else None
        answer = scene.answer_to(question) if question else None
        return answer if isinstance(answer, self._open.record) else None
