"""A run's predictions and scores."""

from collections.abc import Generator, Sequence
from functools import cached_property

from msgspec.structs import replace

from explorer.records.inputs import Choice
from explorer.records.prediction import Prediction
from explorer.records.scores import Scores
from explorer.records.tasks import WRITING
from explorer.runtime.generation.generator import TextGenerator
from explorer.runtime.jobs import Job, result_of
from explorer.runtime.outputs import predictions
from explorer.runtime.outputs.readout import Readout
from explorer.runtime.outputs.scoring import TokenScorer


class Outputs:
    def __init__(self, readout: Readout) -> None:
        self.readout, self._run = readout, readout.capture.run
        self._scorers: dict[tuple[int, ...], TokenScorer] = {}

    def predict(
        self, position: int | None, top: int, track: Sequence[Choice] = (), generator: TextGenerator | None = None
    ) -> Prediction:
        readout = self.readout
        return predictions.predict(
            readout, readout.positions(position), top, readout.tracked_ids(track), generator, self._intact
        )

    def with_loss(self, prediction: Prediction) -> Generator[None, None, Prediction]:
        """Where the text defines one. A decoder's own output isn't a text to hold it to."""
        readout = self.readout
        given = readout.task == "next-token" or self._run.target_ids or self._run.decoder_ids
        if not (given and readout.task in WRITING and readout.targets) or readout.sees_ahead:
            return prediction
        scores = yield from result_of(self.scores())
        notes = tuple(dict.fromkeys(prediction.notes + scores.notes))
        return replace(prediction, loss=scores.loss, reply_loss=scores.reply and scores.reply.loss, notes=notes)

    def scores(self, track: Sequence[Choice] = ()) -> Job[Scores]:
        """The latest is kept, also when it is left half done."""
        if (tracked := self.readout.tracked_ids(track)) not in self._scorers:
            self._scorers = {tracked: TokenScorer(self.readout, tracked, self._run.reply)}
        return self._scorers[tracked].job()

    @cached_property
    def _intact(self) -> Readout | None:
        """The same text with no edits."""
        own = self.readout
        if not own.capture.edits:
            return None
        return Readout(own.capture.like(self._run, intact=True), own.tokenizer, own.text, own.targets, ())
