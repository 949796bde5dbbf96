"""Every question about a run's output."""

from collections.abc import Sequence
from functools import cached_property

from msgspec.structs import replace

from explorer.analyses.lens.compute.layers import LayerReadout
from explorer.analyses.lens.question import Lens, LensGrid
from explorer.records.prediction import Prediction
from explorer.records.scores import Scores
from explorer.records.tasks import WRITING
from explorer.runtime.generation.generator import Generator
from explorer.runtime.jobs import Job, finished
from explorer.runtime.outputs import predictions
from explorer.runtime.outputs.readout import Readout
from explorer.runtime.outputs.scoring import TokenScorer

Tracked = Sequence[str | int]


class Outputs:
    def __init__(self, readout: Readout) -> None:
        self.readout, self._run = readout, readout.capture.run
        self._scorers: dict[tuple[int, ...], TokenScorer] = {}

    def predict(
        self, position: int | None, top: int, track: Tracked = (), generator: Generator | None = None
    ) -> Prediction:
        readout = self.readout
        return predictions.predict(
            readout, readout.positions(position), top, readout.tracked_ids(track), generator, self._intact
        )

    def with_loss(self, prediction: Prediction) -> Prediction:
        """Where the text defines one. A decoder's own output isn't a text to hold it to."""
        readout = self.readout
        given = readout.task == "next-token" or self._run.target_ids or self._run.decoder_ids
        if not (given and readout.task in WRITING and readout.targets) or readout.sees_ahead:
            return prediction
        scores = finished(self.scores())
        notes = tuple(dict.fromkeys(prediction.notes + scores.notes))
        return replace(prediction, loss=scores.loss, reply_loss=scores.reply and scores.reply.loss, notes=notes)

    def scores(self, track: Tracked = ()) -> Job[Scores]:
        """The latest is kept, also when it is left half done."""
        if (tracked := self.readout.tracked_ids(track)) not in self._scorers:
            self._scorers = {tracked: TokenScorer(self.readout, tracked, self._run.reply)}
        return self._scorers[tracked].job()

    def lens(self, position: int | None, top: int, track: Tracked = ()) -> Lens:
        readout = self.readout
        return self._lens.at(readout.one_position(position), top, readout.tracked_ids(track))

    def lens_grid(self, start: int, end: int) -> Job[LensGrid]:
        return self._lens.grid(start, end)

    @cached_property
    def _intact(self) -> Readout | None:
        """The same text with no edits."""
        own = self.readout
        if not own.capture.edits:
            return None
        return Readout(own.capture.like(self._run, intact=True), own.reader, own.text, own.targets, ())

    @cached_property
    def _lens(self) -> LayerReadout:
        return LayerReadout(self.readout)
