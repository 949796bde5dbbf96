"""The number whose causes are sought: a target's logit, less that of another."""

import torch
from torch import Tensor

from explorer.engine.output.readout import Readout
from explorer.errors import ExplorerError, check_index
from explorer.records.causes import Causes, Effect
from explorer.records.inputs import Choice, Method
from explorer.records.prediction import Candidate
from explorer.records.tasks import OVER_VOCABULARY


class Metric:
    def __init__(self, readout: Readout, position: int | None, target: Choice | None, versus: Choice | None) -> None:
        self.readout, self.capture, self.position = readout, readout.capture, readout.one_position(position)
        self.positions = None if readout.task == "question-answering" else [self.position or 0]
        (self._row,) = readout.rows([self.position])
        if fault := readout.notes_on(self._row.logits):
            raise ExplorerError(f"{fault[0]} So there is no answer to explain.")
        self.notes = [*readout.notes, *readout.notes_at(self.position)]
        self.rounding = torch.finfo(self.capture.hf.dtype).eps * float(self._row.logits.nan_to_num(0, 0, 0).abs().max())
        if self.capture.hf.dtype in (torch.float16, torch.bfloat16):
            self.notes.append(f"In half precision, rounding alone moves a logit by about {self.rounding:.1g}.")
        self.target = readout.choices.best(self._row, 1)[0] if target is None else self._candidate(target)
        self.versus = None if versus is None else self._candidate(versus)
        if self.versus and self.versus.id == self.target.id:
            self.notes.append("The target is set against itself, so the metric and every effect are zero.")
        self.value = self.target.logit - (self.versus.logit if self.versus else 0)

    def of(self, logits: Tensor, copies: int = 1) -> Tensor:
        """(copy,), from the logits at `positions`."""
        scores = self.readout.choices.scores(logits.view(copies, -1, logits.shape[-1]))[:, 0]
        return scores[:, self.target.id] - (scores[:, self.versus.id] if self.versus else 0)

    def record(
        self, method: Method, effects: list[Effect], baseline: float | None = None, notes: tuple[str, ...] = ()
    ) -> Causes:
        readout, capture = self.readout, self.capture
        decoder = readout.reader.labels(capture.decoder_ids) if capture.decoder_ids else None
        labels, notes = readout.reader.labels(capture.run.ids), (*self.notes, *notes)
        return Causes(
            method,
            readout.task,
            self.position,
            self.target,
            self.versus,
            self.value,
            effects,
            labels,
            decoder,
            baseline,
            classes=len(self._row.logits),
            notes=notes,
        )

    def _candidate(self, given: str | int) -> Candidate:
        count, choices = len(self._row.logits), self.readout.choices
        if not isinstance(given, str):
            check_index("id", given, count, "This head")
            return self._with_hint(choices.candidate(self._row, int(given)))
        if self.readout.task in OVER_VOCABULARY:
            return self._token(given)
        names = [choices.names(id)[0] for id in range(count)]
        ids = [id for id, name in enumerate(names) if name == given] or [
            id for id, name in enumerate(names) if given.casefold() in (name.casefold(), str(id))
        ]
        if not ids:
            listed = ", ".join(candidate.text for candidate in choices.best(self._row, 10))
            raise ExplorerError(f"This head has no {given[:40]!r}. Its likeliest are {listed}.")
        return min(choices.these(self._row, ids), key=lambda candidate: candidate.rank)

    def _token(self, text: str) -> Candidate:
        try:
            return self._with_hint(self.readout.choices.candidate(self._row, self.readout.reader.single_id(text)))
        except ExplorerError as error:
            spaced = self._spaced(text)
            raise ExplorerError(f"{error} {_hint(spaced) if spaced else 'Give one of those.'}") from error

    def _with_hint(self, found: Candidate) -> Candidate:
        if self.readout.task in OVER_VOCABULARY and (spaced := self._spaced(found.label)) and spaced.rank < found.rank:
            self.notes.append(f"{found.label!r} has rank {found.rank:,} here. {_hint(spaced)}")
        return found

    def _spaced(self, text: str) -> Candidate | None:
        try:
            return (
                self.readout.choices.candidate(self._row, self.readout.reader.single_id(f" {text}"))
                if text[:1].isalnum()
                else None
            )
        except ExplorerError:
            return None


def _hint(spaced: Candidate) -> str:
    return f"You may mean {spaced.label!r}, with its space: id {spaced.id}, rank {spaced.rank:,}."
