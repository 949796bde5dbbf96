"""Notices every use of attention in a forward pass, by whichever of three routes the model takes."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

from explorer.compat.torch_internals import Function, without_function_modes
from explorer.runtime import overrides, windows
from explorer.runtime.attention import reformer
from explorer.runtime.attention.call import Call
from explorer.runtime.attention.eager import bind, bind_fused
from explorer.runtime.attention.interface_call import InterfaceCall
from explorer.runtime.attention.tracing import Tracer, Weighing
from explorer.runtime.mixed_precision import kept_in_float32


class Written(NamedTuple):
    """A softmax in the model's own code. Only its shape is kept."""

    shape: tuple[int, int, int]


def attend(chosen: Function, eager: Function, /, *args: Any, **kwargs: Any) -> Any:
    """A call through the interface, without its whole matrix where that is large."""
    # A tracer has no business in here: these calls are recorded by their arguments.
    with without_function_modes(), kept_in_float32(args[:4]):
        bound = bind(eager, chosen is not eager, args, kwargs)
        whole = bound is None or bound.fused or bound.query.requires_grad  # no gradient passes through the blocks
        if bound and not whole and (output := bound.output_in_blocks()) is not None:
            return output, _stand_in(output, (1, *bound.shape))
        return windows.attend(chosen, eager, *args, **kwargs)


class Recorder:
    def __init__(self, found: Callable[[Call | Written | None], None]) -> None:
        """`found` gets None for a call that can't be made sense of."""
        self._found = found

        def weighed(weighing: Weighing) -> None:
            heads, queries, keys = weighing.weights.shape
            found(Written((heads, queries, keys)))

        def fused(output: Tensor, /, *args: Any, **kwargs: Any) -> None:
            bound = bind_fused(*args, **kwargs)
            found(InterfaceCall(bound, output.transpose(1, 2)) if bound else None)

        self._tracer, self._returned = Tracer(weighed, fused=fused), WeakIdKeyDictionary()

    @contextmanager
    def recording(self, hf: nn.Module, length: int) -> Iterator[None]:
        """Calls through the interface must be sent to `attend`."""
        with ExitStack() as stack:
            for module in filter(reformer.is_reformer_attention, hf.modules()):
                stack.enter_context(overrides.around_forward([module], partial(self._in_reformer, module, length)))
            stack.enter_context(self._tracer)
            yield

    def attend(self, chosen: Function, eager: Function, /, *args: Any, **kwargs: Any) -> Any:
        result, bound = attend(chosen, eager, *args, **kwargs), bind(eager, chosen is not eager, args, kwargs)
        if bound and bound.query.stride(1) == 0:
            return result  # learned queries, the same for each "head": this mixes a token's layers, and not tokens
        usual = bound and result[0].shape[:3] == (1, bound.shape[1], bound.shape[0])
        self._found(InterfaceCall(bound, result[0]) if bound and usual else None)
        if isinstance(result[1], Tensor):
            self._returned[result[1]] = True
        return result

    def without_weights(self, output: Any) -> Any:
        """Some blocks return their attention weights unasked, and a run keeps what blocks return."""
        if type(output) not in (tuple, list):
            return output
        return type(output)(_stand_in(part, part.shape) if self._is_weights(part) else part for part in output)

    def _is_weights(self, value: Any) -> bool:
        return isinstance(value, Tensor) and (value in self._returned or self._tracer.is_weights(value))

    def _in_reformer(self, /, *args: Any, **kwargs: Any) -> Any:
        output, call = reformer.run_and_record(*args, **kwargs)
        self._found(call)
        return output


def with_stand_ins_of(recorded: Any, output: Any) -> Any:
    """A block's `output` in a pass that nothing recorded, without the weights that its `recorded` one is without."""
    if type(output) not in (tuple, list):
        return output
    pairs = zip_longest(output, recorded[: len(output)])
    return type(output)(one if _is_stand_in(one) else part for part, one in pairs)


def _is_stand_in(value: Any) -> bool:
    return isinstance(value, Tensor) and set(value.stride()) == {0}


def _stand_in(like: Tensor, shape: tuple[int, ...]) -> Tensor:
    """It takes no memory. A model that did use it would give NaN, and not a wrong number."""
    return like.new_full((), torch.nan).expand(shape)
