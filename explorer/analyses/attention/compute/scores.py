"""What kind of head this is: how widely it looks, how far, and at what."""

import torch
from torch import Tensor

SCORES = (
    "entropy",
    "first_token",
    "special_tokens",
    "distance",
    "previous_token",
    "same_token",
    "duplicate_token",
    "induction",
)
# The others compare a query's place with a key's, and need both to be in the same text.
_ACROSS_TEXTS = 3


class HeadScorer:
    def __init__(self, key_ids: tuple[int, ...], special: frozenset[int], queries: int, same_text: bool) -> None:
        self._ids, self._same_text = torch.tensor(key_ids), same_text
        self._special = torch.tensor([id in special for id in key_ids])
        with_copy = len(key_ids) - len(set(key_ids))
        counts = [queries, queries, queries if self._special.any() else 0]
        counts += [queries, queries - 1, queries, with_copy, with_copy] if same_text else []
        self._counts = counts + [0] * (len(SCORES) - len(counts))
        self._latest: tuple[tuple[object, ...], Tensor] | None = None

    def sums(self, weights: Tensor, queries: slice) -> Tensor:
        """(head, score), summed over these queries. `weights` is (head, query, key)."""
        flat, by_key = weights.flatten(1), weights.sum(dim=1)
        special = self._special[: weights.shape[2]].to(weights)
        entropy = -flat.clamp_min(1e-30).log_().mul_(flat).sum(dim=1)
        sums = weights.new_zeros(len(weights), len(SCORES))
        sums[:, :_ACROSS_TEXTS] = torch.stack([entropy, by_key[:, 0], by_key @ special], dim=1)
        if self._same_text:
            distance, duplicate, induction = self._targets(queries, weights.shape[2], weights.device) @ flat.T
            previous, same = (weights.diagonal(queries.start + offset, 1, 2).sum(dim=1) for offset in (-1, 0))
            sums[:, _ACROSS_TEXTS:] = torch.stack([distance, previous, same, duplicate, induction], dim=1)
        return sums.cpu().double()

    def means(self, sums: Tensor) -> list[dict[str, float | None]]:
        """By head. A score is None where no query has what it is about."""
        return [
            {
                name: total / count if count else None
                for name, total, count in zip(SCORES, head, self._counts, strict=True)
            }
            for head in sums.tolist()
        ]

    def _targets(self, queries: slice, keys: int, device: torch.device) -> Tensor:
        """(3, query × key): each pair's distance, and whether the key is an earlier copy, or just after one."""
        if self._latest is None or self._latest[0] != (queries, keys, device):
            ids, places = self._ids.to(device), torch.arange(len(self._ids), device=device, dtype=torch.float32)
            targets = places.new_zeros(3, queries.stop - queries.start, keys)
            torch.sub(places[queries, None], places[:keys], out=targets[0])
            targets[1] = (ids[queries, None] == ids[:keys]) & (targets[0] > 0)
            targets[2, :, 1:] = targets[1, :, :-1]
            targets[0].abs_()
            self._latest = (queries, keys, device), targets.flatten(1)
        return self._latest[1]
