"""Draws tokens with transformers' own temperature, top-k and top-p, from a generator of its own."""

import torch
from torch import Tensor
from transformers import LogitsProcessorList, TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from explorer.records.inputs import Sampling


class Sampler:
    def __init__(self, sampling: Sampling, skipped: int = 0) -> None:
        """After `skipped` draws, so that one step at a time gives what one long generation does."""
        self._greedy, self._skipped = not sampling.temperature, skipped
        self._generator = torch.Generator().manual_seed(sampling.seed)
        self._warpers = LogitsProcessorList([TemperatureLogitsWarper(float(sampling.temperature or 1))])
        if sampling.top_k:
            self._warpers.append(TopKLogitsWarper(sampling.top_k))
        if sampling.top_p and sampling.top_p < 1:
            self._warpers.append(TopPLogitsWarper(sampling.top_p))

    def chances(self, scores: Tensor) -> Tensor:
        """From (1, vocabulary) to (vocabulary,)."""
        chances: Tensor = self._warpers(None, scores)[0].softmax(dim=-1).cpu()  # type: ignore[arg-type]
        return chances

    def draw(self, scores: Tensor) -> tuple[int, Tensor | None]:
        """An id, and unless it is greedy every id's chance."""
        if self._greedy:
            return int(scores.argmax()), None
        chances = self.chances(scores)
        for _ in range(self._skipped + 1):
            id = int(torch.multinomial(chances, 1, generator=self._generator))
        self._skipped = 0
        return id, chances
