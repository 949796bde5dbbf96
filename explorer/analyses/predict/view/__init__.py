"""Turns the Predict view's keys into scenes, and leaves the drawing to the page that is open."""

from msgspec import structs
from rich.segment import Segment

from explorer.analyses.predict.question import AskPrediction, PredictOptions
from explorer.analyses.predict.view.chart import Chart
from explorer.analyses.predict.view.forms import endings_form, settings_form
from explorer.analyses.predict.view.generating import Generating
from explorer.analyses.predict.view.pages import EndingsPage, GenerationPage, Page, PredictionPage, ScorePage, masks_of
from explorer.app.cursor import stepped
from explorer.app.scene import Scene
from explorer.app.state import Spot
from explorer.app.views.base import Dialog, Layout, Panels
from explorer.app.views.drafts import Drafts
from explorer.app.views.notices import Notice
from explorer.app.views.output import OutputView
from explorer.app.views.paged import PagedView
from explorer.drawing import palette
from explorer.drawing.lines import Line, refoot
from explorer.drawing.strip import token_strip
from explorer.records.base import Record
from explorer.records.inputs import RunId, Sampling
from explorer.records.questions import Question
from explorer.records.tasks import OVER_VOCABULARY, TOKEN_LABELS, WRITING
from explorer.records.tokens import Encoding
from explorer.service.results import notes_about

_TEMPERATURES = (0, 0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 1, 1.2, 1.5, 2, 3, 5)
_WRITING = "this is the first token · the cursor can move once the decoder has finished"


class PredictView(OutputView, PagedView[Page]):
    dispensable = ("temperature", "track", "endings", "token", "edit", "step")

    def __init__(self) -> None:
        self._chart, self._drafts = Chart(), Drafts()
        self._generating = Generating(self._drafts)
        self._to_write: list[int] = []
        """The selected row at each Enter that came before its chart did."""
        self._first = PredictionPage(self._chart)
        self._pages = {
            None: self._first,
            "score": ScorePage(self._chart),
            "endings": EndingsPage(),
            "generation": GenerationPage(self._chart, self._drafts, self._generating),
        }

    def offers(self, word: str, scene: Scene) -> bool:
        writes = scene.task in WRITING
        useful = {
            **dict.fromkeys(("generate", "step"), writes),
            **dict.fromkeys(("score", "endings"), writes and self.page != "generation"),
            **dict.fromkeys(("settings", "temperature"), writes and self.page == "generation"),
            "write": scene.task in OVER_VOCABULARY and self.page != "endings",
            "mask": scene.task == "fill-mask",
            "masks": len(masks_of(scene)) > 1,
            "undo": self._drafts.can_undo(scene),
        }
        return useful.get(word, super().offers(word, scene))

    def spot(self, scene: Scene) -> Spot:
        return Spot(self.page, row=self._chart.selected)

    def open_at(self, spot: Spot, scene: Scene) -> None:
        self.page, self._chart.first_row = spot.page, spot.row

    def data(self, scene: Scene, layout: Layout) -> Record | Question | None:
        if self.page == "generation" and (generation := self._drafts.generation(scene)):
            # It can be many generations and branches, which no one question gives.
            about_text = notes_about(scene.tokens, scene.state.edits) if scene.tokens else ()
            notes = (*(scene.info.notes if scene.info else ()), *about_text, *generation.notes)
            return structs.replace(generation, notes=tuple(dict.fromkeys(notes)))
        question = next(reversed(self.questions(scene, layout)), None)
        if isinstance(question, AskPrediction):
            sampling = question.sampling if question.sampling and question.sampling.temperature else None
            return structs.replace(question, loss=True, sampling=sampling)
        return question

    def copied(self, scene: Scene) -> tuple[str, str] | None:
        generation = self._drafts.generation(scene) if self.page == "generation" else None
        return (generation.text, "the generated text") if generation and generation.text else None

    def absorb(self, scene: Scene) -> Scene:
        if self.page != "generation" and self._generating.is_going:
            scene = self._generating.stop(scene)
        scene = self._drafts.absorb(self._generating.absorb(scene))
        if not self._chart.is_shown:
            self._to_write.clear()
        scene = self._write_next(scene) if self._to_write else scene
        self._chart.follow(scene, self._open.position(scene))
        self._first.absorb(scene)
        return scene

    def questions(self, scene: Scene, layout: Layout) -> list[Question]:
        if self._generating.question:
            return [self._generating.question]
        first = []
        if scene.run and scene.in_decoder and scene.output_text is None and scene.cursor == 0:
            first = [self._chart.question(scene.run, scene, None)]  # it needn't wait for the decoder's text
        return [*self._drafts.questions(), *first, *super().questions(scene, layout)]

    def questions_about(self, run: RunId, scene: Scene, layout: Layout) -> list[Question]:
        return self._open.questions(run, scene, layout)

    def draw(self, scene: Scene, layout: Layout) -> Panels | Notice:
        self._chart.is_shown = False
        notice = None if self.page == "generation" else self.decoder_notice(scene)
        panels = notice or self._open.draw(scene, layout)
        if isinstance(panels, Panels) and panels.main and self.page is None and self.is_decoder_writing(scene):
            return panels._replace(main=refoot(panels.main, [Segment(_WRITING, palette.WARNING)]))
        return panels

    def strip(self, scene: Scene, tokens: Encoding, width: int, lines: int, colours: str | None) -> list[Line]:
        if shade := self._first.shading(scene, colours):
            return token_strip(tokens, width).page(range(scene.position, scene.position + 1), lines, shade)
        return super().strip(scene, tokens, width, lines, colours)

    def move(self, scene: Scene, steps: int) -> Scene:
        if scene.task in TOKEN_LABELS:
            return self.step_token(scene, steps)
        self._chart.move(steps)
        return scene

    def step_token(self, scene: Scene, steps: int) -> Scene:
        self._to_write.clear()
        return self._generating.stop(scene) if self._generating.is_going else super().step_token(scene, steps)

    def select(self, scene: Scene) -> Scene:
        if self._chart.is_shown and not self._generating.is_going:
            self._to_write.append(self._chart.selected)
        return scene

    def _write_next(self, scene: Scene) -> Scene:
        chosen = self._chart.candidate(scene, self._open.position(scene), self._to_write[0])
        if chosen is None or not self._drafts.is_settled:
            return scene
        (distribution, candidate), _ = chosen, self._to_write.pop(0)
        if candidate.span:
            return scene.at(candidate.span[0])
        if scene.task == "fill-mask":
            return self._drafts.put(scene, scene.cursor, candidate.id)
        return self._drafts.branch(scene, distribution, candidate) if scene.task in WRITING else scene

    def go_back(self, scene: Scene) -> Scene | None:
        return self._generating.stop(scene) if self._generating.is_going else super().go_back(scene)

    def leave(self, scene: Scene) -> Scene:
        self._to_write.clear()
        return self._generating.stop(scene)

    def mask(self, scene: Scene) -> Scene:
        return self._drafts.mask(scene)

    def step_mask(self, scene: Scene, step: int) -> Scene:
        beyond = [at for at in masks_of(scene)[::step] if (at - scene.position) * step > 0]
        return scene.at(beyond[0]) if beyond else scene

    def undo(self, scene: Scene) -> Scene:
        self._to_write.clear()
        return self._drafts.undo(self._generating.stop(scene))

    def generate(self, scene: Scene, count: int | None = None) -> Scene:
        self.page = "generation"
        self._generating.ask_for(count or scene.options(PredictOptions).max_new_tokens)
        return scene

    def settings(self, scene: Scene) -> Dialog:
        def apply(scene: Scene, settings: tuple[Sampling, int]) -> Scene:
            self.page = "generation"
            return scene.choosing(sampling=settings[0]).setting(max_new_tokens=settings[1])

        return Dialog(settings_form(scene.state.sampling, scene.options(PredictOptions).max_new_tokens), apply)

    def endings(self, scene: Scene) -> Dialog:
        def apply(scene: Scene, endings: tuple[str, ...]) -> Scene:
            self.page = "endings"
            return scene.setting(ending=endings)

        tokens = scene.tokens
        after_a_word = tokens is not None and not scene.in_decoder and not tokens.labels[-1][-1:].isspace()
        return Dialog(endings_form(scene.options(PredictOptions).ending, after_a_word), apply)

    def warm(self, scene: Scene, steps: int) -> Scene:
        now = scene.state.sampling.temperature
        nearest = min(range(len(_TEMPERATURES)), key=lambda at: abs(_TEMPERATURES[at] - now))
        temperature = float(_TEMPERATURES[stepped(nearest, steps, len(_TEMPERATURES))])
        self.page = "generation"
        return scene.choosing(sampling=structs.replace(scene.state.sampling, temperature=temperature))
