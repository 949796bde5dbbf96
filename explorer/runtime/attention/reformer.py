"""Reformer's local and LSH layers. Their weights come in chunks, padded and sorted by bucket, and go back to tokens."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from explorer.compat.caching import cached_property
from explorer.compat.torch_internals import Function
from explorer.compat.transformers_internals import with_neighbouring_chunks
from explorer.runtime.attention.call import MASKING, Call, Move, Working, checked_positions, reproduces

_ONE_CHUNK = "The text fits into one chunk, so Reformer hashes nothing and compares all pairs."
_TWICE = "As in the model, a pair that meets twice, in two hash rounds or two chunks, counts twice."


def is_reformer_attention(module: nn.Module) -> bool:
    return type(module).__name__ in ("LSHSelfAttention", "LocalSelfAttention")


def run_and_record(module: nn.Module, length: int, forward: Function, /, *args: Any, **kwargs: Any) -> tuple[Any, Call]:
    with _Operands() as seen:
        output = forward(*args, **kwargs)
    return output, ReformerCall(module, length, seen, output)


class _Operands(TorchFunctionMode):
    """Each matmul's two operands, and each logsumexp's operand and result."""

    def __init__(self) -> None:
        super().__init__()
        self.products: list[tuple[Tensor, Tensor]] = []
        self.sums: list[tuple[Tensor, Tensor]] = []

    def __torch_function__(self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func is torch.matmul:
            self.products.append((args[0], args[1]))
        elif func is torch.logsumexp:
            self.sums.append((args[0], result))
        return result


class ReformerCall(Call):
    """Below, a slot is one of the keys that a query is compared with in one hash round."""

    def __init__(self, module: Any, length: int, seen: _Operands, output: Any) -> None:
        (queries, keys), (weights, values) = seen.products[-2:]
        scores, sums = seen.sums[0]
        heads, padded = weights.shape[1], output.hidden_states.shape[1]
        self.shape = heads, length, length
        self._in_chunks, buckets = weights.ndim == 5, getattr(output, "buckets", None)
        self._hashes = hasattr(module, "num_hashes")

        # The token in each place of the model's order, and then in each slot.
        order = torch.arange(padded, device=weights.device).expand(1, heads, -1)
        order = order if buckets is None else buckets.flatten(2).argsort(dim=-1, stable=True)
        slots = tokens = (order % padded).reshape(weights.shape[:-1])
        if self._in_chunks:
            slots = with_neighbouring_chunks(module, tokens)
        self._slots = slots.reshape(heads, -1, weights.shape[-1])  # (head, chunk, slot)
        self._places = order[0].argsort().view(heads, -1, padded).transpose(1, 2)  # (head, token, round)
        self._chunk = weights.shape[-2]
        self._weights = weights.reshape(heads, -1, weights.shape[-1])  # (head, place, slot)
        # A token that has nothing else to look at looks at itself, through the mask.
        self._seen = (scores > MASKING).reshape(self._weights.shape) | (self._weights > 0)
        self._sums = sums.reshape(heads, -1)
        # Each round's buckets are numbered on from the one before, and padding has a bucket of its own.
        self._buckets = None
        if buckets is not None:
            count = int(torch.tensor(module.num_buckets).prod()) + (padded > length)
            self._buckets = buckets[0, :, :, :length].transpose(1, 2) % count

        def by_token(vectors: Tensor, owners: Tensor) -> Tensor:
            vectors = vectors.reshape(heads, -1, vectors.shape[-1])
            index = owners.reshape(heads, -1, 1).expand_as(vectors)
            return vectors.new_empty(heads, padded, vectors.shape[-1]).scatter_(1, index, vectors)[:, :length]

        self._queries, self._keys = by_token(queries, tokens), by_token(keys.mT, slots)
        self._values = by_token(values, slots)
        self._output = output.hidden_states[0, :length].view(length, heads, -1).transpose(0, 1)

    def is_exact(self, heads: slice) -> bool:
        return self._is_exact

    def rows(self, heads: slice, queries: slice | list[int]) -> tuple[Tensor, Tensor]:
        places = self._places[heads, queries]  # (head, query, round)
        head = torch.arange(self.shape[0], device=places.device)[heads, None, None]
        sums = self._sums[head, places]
        shares = (sums - sums.logsumexp(dim=-1, keepdim=True)).exp()
        slots = self._slots[head, places // self._chunk].flatten(2)  # (head, query, round × slot)

        def by_key(values: Tensor) -> Tensor:
            keys = torch.zeros(*places.shape[:2], self._places.shape[1], device=places.device)
            return keys.scatter_add_(2, slots, values.flatten(2).float())[..., : self.shape[2]]

        weights = by_key(self._weights[head, places] * shares[..., None])
        return weights, by_key(self._seen[head, places] & (shares[..., None] > 0)) == 0

    def working(self, head: int, query: int) -> Working:
        vector, keys = self._queries[head, query], self._keys[head]
        moves = (Move("matmul", None, keys @ vector),)
        return Working(vector, keys, moves, self._values[head], self._output[head, query])

    def buckets(self, head: int) -> Tensor | None:
        return None if self._buckets is None else self._buckets[head]

    def notes(self) -> tuple[str, ...]:
        _, padded, rounds = self._places.shape
        meet_twice = rounds > 1 or self._slots.shape[2] > padded
        return ((_ONE_CHUNK,) if self._hashes and not self._in_chunks else ()) + ((_TWICE,) if meet_twice else ())

    @cached_property
    def _is_exact(self) -> bool:
        checked = checked_positions(self.shape[1])
        weights, _ = self.rows(slice(None), checked)
        return reproduces(weights @ self._values.float(), self._output[:, checked], self._output.dtype)
