"""How an answer forms, layer by layer."""

from explorer.analyses.lens.compute.unembedding import Unembedding
from explorer.analyses.lens.question import Lens, LensGrid, LensLayer
from explorer.errors import ExplorerError, checked_position
from explorer.records.prediction import Candidate
from explorer.records.scores import Track
from explorer.runtime.jobs import Job
from explorer.runtime.outputs.choices import Row
from explorer.runtime.outputs.readout import Readout
from explorer.runtime.outputs.rounding import Rounding

_CURVES = 3


class LayerReadout:
    def __init__(self, readout: Readout) -> None:
        self._readout, self._choices, self._unembedding = readout, readout.choices, Unembedding(readout)

    def at(self, position: int | None, top: int, tracked: tuple[int, ...]) -> Lens:
        readout, choices = self._readout, self._choices
        logits = self._unembedding.logits(
            None if position is None else range(position, position + 1), range(self._unembedding.rows)
        )
        # The tail has been checked against the real output, which is given here to the last digit.
        rows = [*(choices.rows(some)[0] for some in logits[:-1]), *readout.rows([position])]
        layers = [
            LensLayer(
                index - 1 if index else None,
                choices.best(row, top),
                choices.entropy(row),
                self._divergence(rows[-1], row),
            )
            for index, row in enumerate(rows)
        ]
        ids = dict.fromkeys((*tracked, *(candidate.id for candidate in layers[-1].candidates[:_CURVES])))
        curves = [_track([choices.candidate(row, id) for row in rows]) for id in ids]
        rounding = Rounding(readout.capture.dtype)
        for row, layer in zip(rows, layers, strict=True):
            rounding.check(row.logits, [*(candidate.id for candidate in layer.candidates), *tracked])
        notes = (*readout.notes, *readout.notes_on(rows[-1].logits), *readout.notes_at(position))
        notes += (*readout.spacing_notes(rows[-1], tracked), *rounding.notes)
        return Lens(readout.task, position, readout.label(position), layers, curves, notes=notes)

    def grid(self, start: int, end: int | None) -> Job[LensGrid]:
        readout, count = self._readout, len(self._readout.text.ids)
        whole = readout.positions(start) == [None]
        start, end = checked_position(start, count), slice(end).indices(count)[1]
        if end <= start:
            raise ExplorerError(f"There are no tokens from {start} up to {end}. The end must come after the start.")
        positions = None if whole else range(start, end)
        cells: list[list[Candidate]] = []
        notes, rounding = dict.fromkeys(readout.notes), Rounding(readout.capture.dtype)
        for rows in self._unembedding.batches(len(positions or [None])):
            if cells:
                yield None
            for logits in self._unembedding.logits(positions, rows):
                notes |= dict.fromkeys(readout.notes_on(logits))
                cells.append([])
                for row in self._choices.rows(logits):
                    cells[-1] += self._choices.best(row, 1)
                    rounding.check(row.logits, [cells[-1][-1].id])
        labels = [readout.label(at) for at in positions or [None]]
        yield LensGrid(None if whole else start, labels, cells, notes=(*notes, *rounding.notes))

    def _divergence(self, final: Row, row: Row) -> float | None:
        if not self._choices.add_up:
            return None
        theirs, ours = (some.logits.log_softmax(dim=-1).clamp(min=-1e4) for some in (final, row))
        return max(float((theirs.exp() * (theirs - ours)).sum()), 0.0)


def _track(candidates: list[Candidate]) -> Track:
    first = candidates[0]
    return Track(
        first.id,
        first.text,
        first.label,
        [c.probability for c in candidates],
        [c.logit for c in candidates],
        [c.rank for c in candidates],
    )
