"""A run's ranked candidates at some positions, and its scores."""

from collections.abc import Generator, Sequence

from msgspec.structs import replace

from explorer.compat.caching import cached_property
from explorer.records.inputs import Choice
from explorer.records.prediction import Candidate, Distribution, Prediction
from explorer.records.scores import Scores
from explorer.records.tasks import WRITING
from explorer.runtime.generation.generator import TextGenerator
from explorer.runtime.jobs import Job, result_of
from explorer.runtime.outputs.choices import Choices, Row
from explorer.runtime.outputs.readout import Readout
from explorer.runtime.outputs.rounding import Rounding
from explorer.runtime.outputs.scoring import TokenScorer


class Outputs:
    def __init__(self, readout: Readout) -> None:
        self.readout, self._run = readout, readout.capture.run
        self._scorers: dict[tuple[int, ...], TokenScorer] = {}

    def predict(
        self, position: int | None, top: int, track: Sequence[Choice] = (), generator: TextGenerator | None = None
    ) -> Prediction:
        readout = self.readout
        return _predict(readout, readout.positions(position), top, readout.tracked_ids(track), generator, self._intact)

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


def _predict(
    readout: Readout,
    positions: Sequence[int | None],
    top: int,
    tracked: tuple[int, ...],
    generator: TextGenerator | None,
    intact: Readout | None,
) -> Prediction:
    """With a `writer`, also what generation would make of each distribution."""
    distributions, notes, choices = [], list(readout.notes), readout.choices
    rounding = Rounding(readout.capture.dtype)
    intact_rows = intact.rows(positions) if intact else None
    for position, row in zip(positions, readout.rows(positions), strict=True):
        written = readout.written(position)
        distribution = Distribution(
            position,
            readout.label(position),
            choices.best(row, top),
            None if written is None else choices.candidate(row, written),
            choices.these(row, tracked),
            choices.entropy(row),
        )
        if generator and position is not None:
            distribution = _when_generating(distribution, row, readout.text.ids[: position + 1], generator)
        if intact_rows:
            distribution = _beside_intact(distribution, row, next(intact_rows), choices)
        distributions.append(distribution)
        notes += (*readout.notes_on(row.logits), *readout.notes_at(position), *readout.spacing_notes(row, tracked))
        rounding.check(row.logits, [*(candidate.id for candidate in distribution.candidates), *tracked])
    notes += rounding.notes
    sampling = generator.sampling if generator else None
    return Prediction(readout.task, distributions, sampling=sampling, notes=tuple(dict.fromkeys(notes)))


def _when_generating(
    distribution: Distribution, row: Row, before: tuple[int, ...], generator: TextGenerator
) -> Distribution:
    distribution = replace(distribution, stop_probability=generator.config.stop_probability(row))
    if not generator.sampling.temperature:
        return distribution
    chances = generator.chances(before, row.logits)
    candidates, tracked = (
        [replace(candidate, sampled=float(chances[candidate.id])) for candidate in some]
        for some in (distribution.candidates, distribution.tracked)
    )
    return replace(distribution, candidates=candidates, tracked=tracked)


def _beside_intact(distribution: Distribution, row: Row, intact: Row, choices: Choices) -> Distribution:
    before = intact.logits if intact.probabilities is None else intact.probabilities

    def beside(candidates: list[Candidate]) -> list[Candidate]:
        return [replace(candidate, intact=float(before[candidate.id])) for candidate in candidates]

    (best,) = beside(choices.these(row, [int(intact.logits.argmax())]))
    return replace(
        distribution, candidates=beside(distribution.candidates), tracked=beside(distribution.tracked), intact=best
    )
