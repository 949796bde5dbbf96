"""The changes that a view makes to the text, and the way back through them."""

from typing import NamedTuple

from msgspec.structs import replace

from explorer.app.scene import Scene
from explorer.records.generation import GeneratedToken, Generation
from explorer.records.inputs import Prompt
from explorer.records.prediction import Candidate, Distribution
from explorer.records.questions import AskEditedPrompt, AskEncoding, Question
from explorer.records.sites import Edit
from explorer.records.status import Failure
from explorer.records.tokens import EditedPrompt

_CANDIDATES_KEPT = 10


class Draft(NamedTuple):
    prompt: Prompt
    cursor: int
    generation: Generation | None = None
    """Its steps are the last tokens of the text."""
    edits: tuple[Edit, ...] = ()
    """Those that it was made with. With others, its steps' probabilities aren't the model's."""

    def is_shown(self, scene: Scene) -> bool:
        return (self.prompt, self.edits) == (scene.prompt, scene.state.edits)


class Drafts:
    def __init__(self) -> None:
        self._earlier: list[Draft] = []
        self._latest: Draft | None = None
        self._is_placed = True
        self._asking: tuple[AskEditedPrompt, Generation | None] | None = None

    def generation(self, scene: Scene) -> Generation | None:
        return self._latest.generation if self._latest and self._latest.is_shown(scene) else None

    def step_after(self, scene: Scene, position: int) -> int:
        """Which step of the generation comes after a position. It is negative within the text before it."""
        generation, prompt = self.generation(scene), scene.prompt
        length = (
            len(prompt.continuation) if prompt and scene.in_decoder else len(scene.tokens.labels) if scene.tokens else 0
        )
        return position + 1 - length + (len(generation.steps) if generation else 0)

    @property
    def is_settled(self) -> bool:
        return self._is_placed and not self._asking

    def can_undo(self, scene: Scene) -> bool:
        """Not once the user has typed, since that would be lost."""
        if self._latest is None or scene.prompt is None:
            return False
        if self._latest.is_shown(scene):
            return bool(self._earlier)
        return _typed(self._latest.prompt) == _typed(scene.prompt)

    def commit(self, scene: Scene, draft: Draft) -> Scene:
        if scene.prompt and scene.prompt != draft.prompt:
            earlier = self._earlier if self.can_undo(scene) else []
            self._earlier = [*earlier, Draft(scene.prompt, scene.cursor, self.generation(scene), scene.state.edits)]
        return self._show(scene, draft._replace(edits=scene.state.edits))

    def undo(self, scene: Scene) -> Scene:
        """After an option such as the chat template has dropped what was generated, this brings that back."""
        if self._latest is None or not self.can_undo(scene):
            return scene
        draft = self._earlier.pop() if self._latest.is_shown(scene) else self._latest
        return self._show(scene, draft)

    def put(self, scene: Scene, position: int, id: int, generation: Generation | None = None) -> Scene:
        if scene.in_decoder and scene.prompt and scene.output_text:
            prompt = replace(scene.prompt, continuation=(*scene.output_text.ids[:position], id), decoder_text=None)
            return self.commit(scene, Draft(prompt, position, generation))
        if scene.tokens_question:
            self._asking = AskEditedPrompt(position, id, given=scene.tokens_question.given), generation
        return scene

    def mask(self, scene: Scene) -> Scene:
        if scene.info is None or scene.run is None:
            return scene
        if scene.info.mask_id is None or scene.in_decoder:
            return scene.choosing(remark="This model has no mask token to write here.")
        return self.put(scene, scene.cursor, scene.info.mask_id)

    def branch(self, scene: Scene, distribution: Distribution, candidate: Candidate) -> Scene:
        """Writes a candidate after the token that predicts it. Generated tokens after that go."""
        position = distribution.position or 0
        generation, kept = self.generation(scene), self.step_after(scene, position)
        if generation is None or kept < 0:
            return self.put(scene, position + 1, candidate.id)
        step = GeneratedToken(
            candidate.id,
            candidate.text,
            candidate.label,
            candidate.probability or 0,
            candidate.rank,
            distribution.stop_probability or 0,
            distribution.candidates[:_CANDIDATES_KEPT],
        )
        steps, labels = [*generation.steps[:kept], step], [*generation.labels[:kept], step.label]
        branched = replace(generation, text="", steps=steps, labels=labels, stop_reason="stopped", notes=())
        return self.put(scene, position + 1, candidate.id, branched)

    def questions(self) -> list[Question]:
        return [self._asking[0]] if self._asking else []

    def absorb(self, scene: Scene) -> Scene:
        if self._asking:
            (question, generation), answer = self._asking, scene.answer_to(self._asking[0])
            is_current = AskEncoding(given=question.given) == scene.tokens_question
            if answer or not is_current:
                self._asking = None
            if isinstance(answer, Failure):
                scene = scene.choosing(remark=answer.message)
            elif isinstance(answer, EditedPrompt) and is_current:
                scene = self.commit(scene, Draft(answer.prompt, question.position, generation))
                scene = scene.choosing(remark=f"{answer.notes[0]} u undoes." if answer.notes else "")
        # Only now, because new tokens move the cursor by a rule of their own.
        if not self._is_placed and self._latest and scene.tokens and scene.tokens.prompt == self._latest.prompt:
            self._is_placed, cursor = True, self._latest.cursor
            scene = scene.at(cursor if scene.in_decoder else min(cursor, len(scene.tokens.labels) - 1))
        return scene

    def _show(self, scene: Scene, draft: Draft) -> Scene:
        self._latest, self._is_placed = draft, False
        # Ids mean nothing to another model, so the text that they came from is kept for that.
        aside = scene.state.set_aside or (
            (scene.prompt, False) if scene.prompt and scene.prompt.form != "ids" else None
        )
        aside = aside if draft.prompt.form == "ids" else None
        return scene.prompting().choosing(prompt=draft.prompt, edits=draft.edits, uses_sample=False, set_aside=aside)


def _typed(prompt: Prompt) -> tuple[str | None, ...]:
    return prompt.text, prompt.pair, prompt.decoder_text
