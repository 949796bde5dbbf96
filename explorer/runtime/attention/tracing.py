"""Follows torch's operations from a product of queries and keys, through a softmax, to the product with the values."""

from collections.abc import Callable
from typing import Any, NamedTuple

from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from explorer.runtime.attention.call import Move, Working
from explorer.runtime.attention.products import Product, as_product, by_head

# After these, a row is no longer one query's.
_REORDERING = {"transpose", "permute", "swapaxes", "movedim", "flip", "roll", "gather", "sort", "index_select", "get"}


class _Trail(NamedTuple):
    """Where a tensor of scores or weights comes from."""

    shape: tuple[int, int, int]
    factors: tuple[Tensor, Tensor] | None = None
    """The followed query's vector, and the keys."""
    moves: tuple[Move, ...] = ()
    scores: Tensor | None = None
    """What went into the softmax, once there has been one."""


class Weighing(NamedTuple):
    """Weights that came out of a softmax, at the moment when the model multiplied the values by them."""

    weights: Tensor  # (head, query, key)
    scores: Tensor  # (head, query, key)
    working: Working | None


class Tracer(TorchFunctionMode):
    def __init__(
        self,
        found: Callable[[Weighing], None],
        follow: tuple[int, int] | None = None,
        fused: Callable[..., None] | None = None,
    ) -> None:
        """With `follow`, a head and a query, each weighing comes with that row's working.

        `fused` gets the result and the arguments of each call of torch's fused attention.
        """
        super().__init__()
        self._found, self._follow, self._fused = found, follow, fused
        self._trails = WeakIdKeyDictionary()

    def is_weights(self, value: Any) -> bool:
        return isinstance(value, Tensor) and value in self._trails and self._trails[value].scores is not None

    def __torch_function__(self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func is scaled_dot_product_attention and self._fused:
            self._fused(result, *args, **(kwargs or {}))
        elif isinstance(result, Tensor) and result.ndim >= 3 and result.is_floating_point():
            name = getattr(func, "__name__", "").strip("_")
            if trail := self._trail_of(name, args, kwargs or {}, result):
                self._trails[result] = trail
        return result

    def _trail_of(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], result: Tensor) -> _Trail | None:
        if product := as_product(name, args, kwargs, result):
            if self.is_weights(product.first):
                self._weigh(self._trails[product.first], product)
                return None
            return self._begin(product, result)
        operands = [*(args[0] if name == "cat" and args else args), *kwargs.values()]
        source = next((value for value in operands if isinstance(value, Tensor) and value in self._trails), None)
        if name == "softmax" and args:
            if kwargs.get("dim", args[1] if len(args) > 1 else None) not in (-1, result.ndim - 1):
                return None
            return (_Trail(_shape_of(result)) if source is None else self._trails[source])._replace(scores=args[0])
        if source is None or name in _REORDERING:
            return None
        trail: _Trail = self._trails[source]
        heads, queries, keys = _shape_of(result)
        # A sink is one more column, from just before the softmax until just after it.
        if (heads, queries) != trail.shape[:2] or keys - trail.shape[2] not in (0, 1):
            return None
        if trail.factors is None or trail.scores is not None:
            return trail
        constants = (self._constant(value, result) for value in args[:2] if value is not source)
        constant = next(constants, None)
        return trail._replace(moves=(*trail.moves, Move(name, constant, self._row(result)[: trail.shape[2]])))

    def _begin(self, product: Product, result: Tensor) -> _Trail:
        shape = _shape_of(result)
        if not self._follow or self._follow[0] >= shape[0] or self._follow[1] >= shape[1]:
            return _Trail(shape)
        left, right, _ = product.matrices()
        query, keys = left[self._follow].clone(), right[self._follow[0]].T
        moves = [Move("matmul", None, self._row(result))]
        if product.scale is not None:  # one operation that multiplies, scales and adds
            plain = keys @ query
            moves = [Move("matmul", None, plain), Move("mul", product.scale, plain * product.scale)]
            moves.append(Move("add", None, self._row(result)))
        return _Trail(shape, (query, keys), tuple(moves))

    def _weigh(self, trail: _Trail, product: Product) -> None:
        weights, values, output = product.matrices()
        assert trail.scores is not None
        working = None
        if trail.factors and self._follow:
            working = Working(*trail.factors, trail.moves, values[self._follow[0]], output[self._follow].clone())
        self._found(Weighing(weights, by_head(trail.scores)[..., : weights.shape[-1]], working))

    def _constant(self, operand: Any, result: Tensor) -> float | None:
        if isinstance(operand, Tensor) and operand.shape[-1:] in ((), (1,)) and operand.is_floating_point():
            return float(self._row(operand.expand_as(result))[0])
        return float(operand) if isinstance(operand, int | float) else None

    def _row(self, tensor: Tensor) -> Tensor:
        # Copied, because the model may go on to change it in place.
        return by_head(tensor)[self._follow].clone()


def _shape_of(tensor: Tensor) -> tuple[int, int, int]:
    return tensor.shape[:-2].numel(), tensor.shape[-2], tensor.shape[-1]
