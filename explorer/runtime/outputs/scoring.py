"""How surprised the model is by each token, from the logits of a few positions at a time."""

from collections.abc import Iterator

import torch
from torch import Tensor

from explorer.errors import ExplorerError, Unavailable
from explorer.records.inputs import Span
from explorer.records.scores import Loss, Scores, Track, perplexity_of
from explorer.records.tasks import WRITING
from explorer.runtime.jobs import Job, in_instalments
from explorer.runtime.outputs.readout import POSITIONS_PER_PASS, SEES_AHEAD, Readout
from explorer.runtime.outputs.rounding import Rounding
from explorer.runtime.positions import Positions

# So few rows stay in the processor's cache through all the passes over them.
_ROWS_AT_ONCE = 8


class TokenScorer:
    def __init__(self, readout: Readout, tracked: tuple[int, ...], reply: Span | None) -> None:
        check_writes(readout, "scored")
        if not readout.targets:
            raise ExplorerError(
                "One token can't be scored, since nothing comes before it. Add more, or --bos (in the app, b)."
            )
        if readout.sees_ahead:
            raise Unavailable(f"The text can't be scored. {SEES_AHEAD}")
        self._readout, self._reply, self._notes = readout, reply, dict.fromkeys(readout.notes)
        self._rounding = Rounding(readout.capture.dtype)
        ids, tokenizer = (readout.text.ids[0], *readout.targets), readout.tokenizer
        self._text = readout.text if ids == readout.text.ids else Positions(tokenizer, ids, tokenizer.within_words(ids))
        self._tracks = [Track(id, *readout.choices.names(id), [None], [None], [None]) for id in tracked]
        self._surprisal: list[float | None] = [None]
        self._rank: list[int | None] = [None]
        self._entropy: list[float | None] = [None]

    def job(self) -> Job[Scores]:
        return in_instalments(self._passes(), self._so_far)

    def _passes(self) -> Iterator[int]:
        targets = self._readout.targets
        while (start := len(self._surprisal) - 1) < len(targets):
            some = torch.tensor(targets[start : start + POSITIONS_PER_PASS])
            logits = self._readout.capture.logits(list(range(start, start + len(some))))
            self._notes |= dict.fromkeys(self._readout.notes_on(logits))
            for rows, ids in zip(logits.split(_ROWS_AT_ONCE), some.split(_ROWS_AT_ONCE), strict=True):
                self._add(rows, ids)
            del logits, rows  # or they would be held through the next pass
            if len(self._surprisal) <= len(targets):
                yield start

    def _add(self, logits: Tensor, targets: Tensor) -> None:
        logs = logits.log_softmax(dim=-1)  # (position, vocabulary)
        self._entropy += (-(logs.exp() * logs.clamp(min=-1e4)).sum(dim=-1)).tolist()
        self._surprisal += (-logs.gather(1, targets[:, None]))[:, 0].tolist()
        self._rank += _ranks(logits, targets)
        for row, target in zip(logits, targets.tolist(), strict=True):
            self._rounding.check(row, [target])
        for track in self._tracks:
            track.probability.extend(logs[:, track.id].contiguous().exp().tolist())
            track.logit.extend(logits[:, track.id].tolist())
            track.rank.extend(_ranks(logits, torch.full_like(targets, track.id)))

    def _so_far(self) -> Scores:
        done = len(self._surprisal) == len(self._text.ids)
        whole = self._loss((1, len(self._surprisal))) if done else None
        return Scores(
            self._text.ids,
            self._text.side(),
            list(self._surprisal),
            list(self._rank),
            list(self._entropy),
            self._tracks,
            whole.loss if whole else None,
            whole.perplexity if whole else None,
            self._loss(self._reply) if done and self._reply else None,
            notes=(*self._notes, *self._rounding.notes),
        )

    def _loss(self, span: Span) -> Loss:
        loss = sum(value or 0 for value in self._surprisal[slice(*span)]) / (span[1] - span[0])
        return Loss(span, loss, perplexity_of(loss))


def _ranks(logits: Tensor, ids: Tensor) -> list[int]:
    return (torch.count_nonzero(logits > logits.gather(1, ids[:, None]), dim=1) + 1).tolist()


def check_writes(readout: Readout, participle: str) -> None:
    if readout.task not in WRITING:
        raise Unavailable(
            f"A text can be {participle} only by a model that predicts the next token. This one does {readout.task}."
        )
