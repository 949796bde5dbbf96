"""From logits to ranked candidates, and the loss of a text."""

import torch
from torch import Tensor

from explorer.engine.capture import Capture
from explorer.records.prediction import Candidate
from explorer.tokenizing.reader import Reader

# Bounds the logits held at once: 256 positions of a 250,000-token vocabulary take 256 MB.
POSITIONS_PER_PASS = 256


def rank_candidates(
    logits: Tensor, reader: Reader, top: int, written: int | None
) -> tuple[list[Candidate], Candidate | None]:
    """The likeliest tokens for one position's logits, and the one that the text has there."""
    probabilities = logits.double().softmax(dim=-1)

    def candidate(id: int, rank: int) -> Candidate:
        return Candidate(id, reader.text(id), reader.label(id), float(probabilities[id]), float(logits[id]), rank)

    best = logits.topk(min(top, len(logits))).indices.tolist()
    candidates = [candidate(id, rank) for rank, id in enumerate(best, start=1)]
    if written is None or written >= len(logits):
        return candidates, None
    return candidates, candidate(written, int((logits > logits[written]).sum()) + 1)


def next_token_loss(capture: Capture, ids: tuple[int, ...]) -> float:
    """The mean cross-entropy of each token given those before it, in nats."""
    total = 0.0
    for start in range(1, len(ids), POSITIONS_PER_PASS):
        targets = torch.tensor(ids[start : start + POSITIONS_PER_PASS])
        logits = capture.logits(list(range(start - 1, start - 1 + len(targets))))
        total += float(torch.nn.functional.cross_entropy(logits, targets, reduction="sum"))
    return total / (len(ids) - 1)
