"""A generation that is under way. When it ends or is stopped, its ids join the prompt."""

from msgspec.structs import replace

from explorer.analyses.predict.question import AskGeneration
from explorer.app.scene import Scene
from explorer.app.views.drafts import Draft, Drafts
from explorer.records.generation import Generation
from explorer.records.prediction import Distribution, Prediction
from explorer.records.status import Failure

_MIXED = "Earlier steps had other settings."


class Generating:
    def __init__(self, drafts: Drafts) -> None:
        self._drafts = drafts
        self._owed = 0
        """Tokens asked for while earlier ones were still coming."""
        self.question: AskGeneration | None = None
        self.failure: Failure | None = None

    @property
    def is_going(self) -> bool:
        return bool(self.question or self._owed)

    def ask_for(self, count: int) -> None:
        self._owed, self.failure = self._owed + count, None

    def record(self, scene: Scene) -> Generation | None:
        """The steps that are in the prompt, and those that have come since."""
        earlier, new = self._drafts.generation(scene), self._new(scene)
        if earlier is None or new is None:
            return new or earlier
        notes = tuple(
            dict.fromkeys(earlier.notes + new.notes + ((_MIXED,) if earlier.sampling != new.sampling else ()))
        )
        return replace(new, steps=earlier.steps + new.steps, labels=earlier.labels + new.labels, notes=notes)

    def latest_step(self, scene: Scene) -> Prediction | None:
        """For the chart, while tokens stream in."""
        if (new := self._new(scene)) is None or len(new.steps) < 2 or scene.task is None or scene.run is None:
            return None
        step, position = new.steps[-1], len(new.lead or scene.run.ids) + len(new.steps) - 2
        written = next((candidate for candidate in step.candidates if candidate.id == step.id), None)
        return Prediction(scene.task, [Distribution(position, new.labels[-2], step.candidates, written, [], None)])

    def absorb(self, scene: Scene) -> Scene:
        if self.question and (self.question.run != scene.run or scene.failure):
            self.question, self._owed = None, 0
        answer = scene.answer_to(self.question) if self.question else None
        if isinstance(answer, Failure):
            self.question, self._owed, self.failure = None, 0, answer
        elif isinstance(answer, Generation) and not answer.is_partial:
            self._owed *= answer.stop_reason == "length"
            scene = self._commit(scene)
        if self._owed and not self.question and scene.run:
            earlier = self._drafts.generation(scene)
            self.question = AskGeneration(
                scene.run, scene.state.sampling, self._owed, drawn=len(earlier.steps) if earlier else 0
            )
            self._owed = 0
            return self.absorb(scene)  # after an undo, the same question has its answer already
        return scene

    def stop(self, scene: Scene) -> Scene:
        self._owed = 0
        return self._commit(scene)

    def _new(self, scene: Scene) -> Generation | None:
        answer = scene.answer_to(self.question) if self.question else None
        return answer if isinstance(answer, Generation) else None

    def _commit(self, scene: Scene) -> Scene:
        new, whole, self.question = self._new(scene), self.record(scene), None
        if new is None or whole is None or scene.prompt is None or scene.run is None:
            return scene
        continuation = (*(new.lead or scene.prompt.continuation), *new.ids)
        length = len(continuation) if scene.in_decoder else len(scene.run.ids) + len(new.ids)
        whole = replace(whole, stop_reason=whole.stop_reason or "stopped")
        return self._drafts.commit(
            scene, Draft(replace(scene.prompt, continuation=continuation, decoder_text=None), length - 1, whole)
        )
