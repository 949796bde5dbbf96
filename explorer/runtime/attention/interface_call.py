"""A call through transformers' attention interface. The model's own eager function computes any rows of any head."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from explorer.compat.caching import cached_property
from explorer.errors import check_device
from explorer.runtime.attention.call import MASKING, Call, Working, checked_positions, reproduces
from explorer.runtime.attention.eager import FAILURES, Eager
from explorer.runtime.attention.tracing import Tracer, Weighing

_EARLY_CHECKED = 6
_GATED = "After these weights, the model scales each query's output by a gate, such as a sink's."


class _Route(NamedTuple):
    heads: slice
    lean: bool
    """Without the values, and without the keys that a causal flag hides."""


class InterfaceCall(Call):
    def __init__(self, eager: Eager, output: Tensor) -> None:
        self.eager, self.shape = eager, eager.shape
        self._checked = checked_positions(self.shape[1])
        self._checked_outputs = output[0, self._checked].transpose(0, 1)  # (head, checked query, width)
        self._routes: dict[tuple[int, int], _Route | None] = {}
        self._gated = False

    @property
    def granule(self) -> int:
        route = self._route(slice(0, 1))
        return route.heads.stop if route else 1

    def is_exact(self, heads: slice) -> bool:
        return self._route(heads) is not None

    def rows(self, heads: slice, queries: slice) -> tuple[Tensor, Tensor]:
        route = self._route(heads)
        assert route is not None
        weights, mask = self._weights(route, queries, queries.stop)
        own = slice(heads.start - route.heads.start, heads.stop - route.heads.start)
        masked = weights.new_zeros(1, 1, 1, dtype=torch.bool) if mask is None else mask[0] <= MASKING
        return weights[own].float(), (masked[own] if len(masked) > 1 else masked).expand(-1, *weights.shape[1:])

    def working(self, head: int, query: int) -> Working | None:
        route = self._route(slice(head, head + 1))
        assert route is not None
        found: list[Weighing] = []
        own = head - route.heads.start
        with Tracer(found.append, follow=(own, 0)):
            output, _, _ = self.eager(route.heads, [query], self.shape[2])
        return found[0].working._replace(output=output[0, 0, own]) if found and found[0].working else None

    def notes(self) -> tuple[str, ...]:
        return (_GATED,) if self._gated else ()

    def _weights(self, route: _Route, queries: slice | list[int], end: int) -> tuple[Tensor, Tensor | None]:
        keys = min(end, self.shape[2]) if route.lean and self.eager.implicitly_causal else self.shape[2]
        _, weights, mask = self.eager(route.heads, queries, keys, weights_only=route.lean)
        return weights[0], mask

    def _route(self, heads: slice) -> _Route | None:
        """The least that the eager function must be given to get these heads right."""
        if (heads.start, heads.stop) not in self._routes:
            size = self.eager.group
            groups = slice(heads.start // size * size, -(-heads.stop // size) * size)
            # A function that reads per-head parameters from its module, such as sinks, needs all heads.
            routes = (_Route(some, lean) for lean in (True, False) for some in (groups, slice(0, self.shape[0])))
            self._routes[heads.start, heads.stop] = next(filter(self._reproduces, routes), None)
        return self._routes[heads.start, heads.stop]

    def _reproduces(self, route: _Route) -> bool:
        eager, half = self.eager, len(self._checked) // 2
        try:
            key_heads = [head // eager.group for head in range(route.heads.start, route.heads.stop)]
            values = eager.value[0, key_heads].float()  # (head, key, width)
            # In two parts, so that leaving out late keys is tried too.
            parts = (part for part in (self._checked[:half], self._checked[half:]) if part)
            weights = [self._weights(route, part, part[-1] + 1)[0].float() for part in parts]
            if any(len(part) != len(values) for part in weights):
                return False
            ours = torch.cat([part @ values[:, : part.shape[-1]] for part in weights], dim=1)
            real = self._checked_outputs[route.heads].float()
            return reproduces(ours, real, eager.value.dtype) or self._reproduces_with_gate(route, ours, real)
        except FAILURES as error:
            check_device(error)
            return False

    def _reproduces_with_gate(self, route: _Route, ours: Tensor, real: Tensor) -> bool:
        """The function itself gives the real output, and each query's is a multiple of weights × values."""
        dtype = self.eager.value.dtype
        own = self.eager(route.heads, self._checked, self.shape[2])[0][0].transpose(0, 1)
        gate = (ours * real).sum(dim=-1, keepdim=True) / ours.square().sum(dim=-1, keepdim=True)
        gated = reproduces(own, real, dtype) and reproduces(ours * gate, real, dtype)
        self._gated |= gated
        return gated


class JoinedCall(InterfaceCall):
    """The call on a text that begins like `first`'s and ends in the queries of `last`, checked as both were."""

    def __init__(self, first: InterfaceCall, last: InterfaceCall, join: Callable[[], Eager]) -> None:
        heads, added, length = last.shape
        early = [index for index, position in enumerate(first._checked) if position < length - added][:_EARLY_CHECKED]
        self.shape, self._join, self._routes, self._gated = (heads, length, length), join, {}, False
        self._checked = [
            *(first._checked[index] for index in early),
            *(length - added + position for position in last._checked),
        ]
        self._checked_outputs = torch.cat([first._checked_outputs[:, early], last._checked_outputs], dim=1)

    @cached_property
    def eager(self) -> Eager:  # type: ignore[override]
        whole: Eager = vars(self).pop("_join")()
        return whole
