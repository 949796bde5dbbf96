"""The hooks by which one generation is watched, and each of its tokens drawn."""

from collections.abc import Callable
from typing import Any

import torch
from msgspec.structs import replace
from torch import Tensor

from explorer.records.generation import GeneratedToken
from explorer.runtime.capture import agree
from explorer.runtime.generation.config import GenerationConfig
from explorer.runtime.generation.sampler import Sampler
from explorer.runtime.hooks import ModuleCall
from explorer.runtime.outputs.choices import Vocabulary
from explorer.runtime.outputs.rounding import Rounding


class CacheIsWrong(BaseException):
    """Like the next, it passes through `generate`."""


class NotFinite(BaseException):
    pass


class StepRecorder:
    def __init__(
        self,
        config: GenerationConfig,
        choices: Vocabulary,
        sampler: Sampler,
        top: int,
        count: int,
        is_part: bool,
        rounding: Rounding,
    ) -> None:
        """With `is_part`, other steps may come before and after these, which `generate` knows nothing of."""
        self._config, self._choices, self._sampler, self._top, self._is_part = (
            config,
            choices,
            sampler,
            top,
            is_part,
        )
        self.count, self.rounding = count, rounding
        self.steps: list[GeneratedToken] = []
        self.before: tuple[int, ...] = ()
        self.after_step: Callable[[StepRecorder], None] = lambda _: None
        self.expected: Tensor | None = None
        """The first logits, as the run has them."""
        self._logits = torch.empty(0)

    @property
    def ids(self) -> tuple[int, ...]:
        return tuple(step.id for step in self.steps)

    def note_logits(self, call: ModuleCall) -> None:
        self._logits = call.output.logits[0, -1].to("cpu", torch.float32, copy=True)

    def choose(self, ids: Tensor, scores: Tensor) -> Tensor:
        if not self.steps:
            self.before = tuple(ids[0].tolist())
            if self.expected is not None and not agree(self._logits, self.expected, torch.float32):
                raise CacheIsWrong
        if not self._logits.max().isfinite():
            raise NotFinite
        id, chances = self._sampler.draw(self._config.scores(ids, self._logits) if self._is_part else scores)
        self.steps.append(self._step(id, chances))
        return torch.full_like(scores, -torch.inf).index_fill_(1, ids.new_tensor([id]), 0)

    def report_step(self, ids: Tensor, *_: Any, **__: Any) -> Tensor:
        """A stopping criterion that never stops, since `generate` calls those after each step."""
        self.after_step(self)
        return ids.new_zeros(1, dtype=torch.bool)

    def _step(self, id: int, chances: Tensor | None) -> GeneratedToken:
        (row,) = self._choices.rows(self._logits[None])
        candidates = self._choices.best(row, self._top)
        self.rounding.check(row.logits, [id, *(candidate.id for candidate in candidates)])
        listed = next((candidate for candidate in candidates if candidate.id == id), None)
        chosen, stop = listed or self._choices.candidate(row, id), self._config.stop_probability(row)
        if chances is not None:
            candidates = [replace(candidate, sampled=float(chances[candidate.id])) for candidate in candidates]
        return GeneratedToken(id, chosen.text, chosen.label, chosen.probability or 0, chosen.rank, stop, candidates)
