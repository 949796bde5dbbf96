"""Attention that a model writes out itself. Its layer runs again, and we keep the weights that it multiplies by."""

from collections import OrderedDict
from functools import partial

from torch import Tensor

from explorer.runtime.attention.call import MASKING, Call, Working
from explorer.runtime.attention.tracing import Tracer, Weighing
from explorer.runtime.capture import Capture

_KEPT_CELLS = 1 << 24


class Reruns:
    """Keeps the latest matrices: all of a short text's, and one layer's of a long one."""

    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self._kept: OrderedDict[tuple[int, int], tuple[Tensor, Tensor]] = OrderedDict()

    def matrices(self, layer: int, index: int, cells: int) -> tuple[Tensor, Tensor]:
        if (layer, index) not in self._kept:
            while self._kept and sum(weights.numel() for weights, _ in self._kept.values()) + cells > _KEPT_CELLS:
                self._kept.popitem(last=False)
            weights, scores, _ = self.weighing(layer, index)
            self._kept[layer, index] = weights, scores <= MASKING
        self._kept.move_to_end((layer, index))
        return self._kept[layer, index]

    def weighing(self, layer: int, index: int, follow: tuple[int, int] | None = None) -> Weighing:
        found: list[Weighing | None] = []

        def keep(weighing: Weighing) -> None:
            found.append(weighing if len(found) == index else None)

        def watch() -> Tracer:
            found.clear()  # a replay that fails its check starts over
            return Tracer(keep, follow)

        self._capture.replay([], layer, watch=watch)
        wanted = found[index]
        assert wanted is not None
        found.clear()
        return wanted


class SoftmaxCall(Call):
    def __init__(self, shape: tuple[int, int, int], reruns: Reruns, layer: int, index: int) -> None:
        """`index` counts the weighings of its layer."""
        self.shape = shape
        self._matrices = partial(reruns.matrices, layer, index, shape[0] * shape[1] * shape[2])
        self._weighing = partial(reruns.weighing, layer, index)

    def is_exact(self, heads: slice) -> bool:
        """They are the very tensor that the values were multiplied by."""
        return True

    def rows(self, heads: slice, queries: slice) -> tuple[Tensor, Tensor]:
        weights, masked = self._matrices()
        return weights[heads, queries].float(), masked[heads, queries]

    def working(self, head: int, query: int) -> Working | None:
        return self._weighing((head, query)).working
