"""What the Predict, Lens and Causes views share: in an encoder-decoder, their cursor is in the decoder's text."""

from explorer.app.cursor import stepped
from explorer.app.scene import Scene
from explorer.app.views.base import Layout, View
from explorer.app.views.notices import OTHER_VIEWS, Notice, latest
from explorer.drawing.lines import Line
from explorer.drawing.strip import NAME_WIDTH, both_texts, flow_of, token_strip
from explorer.records.inputs import RunId
from explorer.records.positions import OutputText
from explorer.records.questions import AskOutputText, Question
from explorer.records.tasks import OVER_VOCABULARY
from explorer.records.tokens import Encoding


class OutputView(View):
    def questions(self, scene: Scene, layout: Layout) -> list[Question]:
        if scene.run is None:
            return []
        if scene.in_decoder and scene.output_text is None:
            return [AskOutputText(scene.run)]
        return self.questions_about(scene.run, scene, layout)

    def questions_about(self, run: RunId, scene: Scene, layout: Layout) -> list[Question]:
        raise NotImplementedError

    def decoder_notice(self, scene: Scene) -> Notice | None:
        found = latest(scene, AskOutputText, OutputText, OTHER_VIEWS) if scene.in_decoder else None
        return found if isinstance(found, Notice) else None

    def is_decoder_writing(self, scene: Scene) -> bool:
        text = scene.answer_to(AskOutputText(scene.run)) if scene.run and scene.in_decoder else None
        return text is not None and text.is_partial

    def strip(self, scene: Scene, tokens: Encoding, width: int, lines: int, colours: str | None) -> list[Line]:
        _, text = scene.last(AskOutputText)
        if not scene.in_decoder or not isinstance(text, OutputText):
            return super().strip(scene, tokens, width, lines, colours)
        width, lines, at = width - NAME_WIDTH, max(lines - 1, 1), min(scene.cursor, len(text.ids) - 1)
        encoder = token_strip(tokens, width).page(range(scene.position, scene.position), lines)
        # While the decoder writes, the strip follows its last token.
        marked = range(len(text.ids) - 1, len(text.ids) - 1) if text.is_partial else range(at, at + 1)
        return both_texts(encoder, flow_of(text.side, width).page(marked, lines))

    def step_token(self, scene: Scene, steps: int) -> Scene:
        if not scene.in_decoder:
            return super().step_token(scene, steps)
        return scene.at(stepped(scene.cursor, steps, len(scene.output_text.ids))) if scene.output_text else scene

    def offers(self, word: str, scene: Scene) -> bool:
        useful = {
            "track": scene.task in OVER_VOCABULARY,
            "task": scene.has_other_tasks,
        }
        return useful.get(word, super().offers(word, scene))

    def go_back(self, scene: Scene) -> Scene | None:
        return super().go_back(scene) or (scene.choosing(track=()) if scene.state.track else None)
