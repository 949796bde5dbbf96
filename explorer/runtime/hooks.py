"""Reads and changes tensors as a model runs. Every hook on a module is registered here."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from itertools import count
from typing import Any, Literal, NamedTuple

from torch import Tensor, nn
from transformers import PreTrainedModel

from explorer.compat.torch_internals import Function, around_call, map_tensors
from explorer.models import anatomy
from explorer.runtime import overrides, turn

Change = Callable[[Tensor], Tensor | None]
"""Gives what goes on in a tensor's place, or None to leave it."""

EachBlock = Callable[[nn.Module, "partial[Any]"], Any]
"""Gives a block's output. Calling the second argument really runs the block."""


class Depth(NamedTuple):
    """A layer, counted within its stack."""

    in_decoder: bool
    layer: int


class Point(NamedTuple):
    """A tensor that enters or leaves a module."""

    side: Literal["input", "output"]
    path: str | None
    """None is the residual stream at the block of this `depth`."""
    depth: Depth | None = None
    """Of a module that serves several layers, as ALBERT's do, which of its runs."""
    number: int = 0
    """Which argument, or which stream of a block that gives several."""


class Tap(NamedTuple):
    point: Point
    change: Change


def as_usual(_: nn.Module, run_block: Callable[[], Any]) -> Any:
    return run_block()


class Blocks:
    """Follows a pass through a model's blocks."""

    def __init__(self, hf: PreTrainedModel) -> None:
        self._hf, self.modules = hf, anatomy.find_blocks(hf)
        self._in_encoder = set(hf.get_encoder().modules() if hf.config.is_encoder_decoder else self.modules)
        self.begun = Counter[bool]()
        """How many layers have begun, outside the decoder and in it."""
        self.depth: Depth | None = None
        """Where the pass is, while it is in a block."""

    @property
    def current(self) -> int | None:
        """The same, counted through both stacks."""
        return None if self.depth is None else self.begun.total() - 1

    @contextmanager
    def tapped(
        self, edits: Sequence[Tap], taps: Sequence[Tap] = (), each_block: EachBlock = as_usual
    ) -> Iterator[None]:
        """The `edits` are part of what a block computes. `each_block` can replace that, and the `taps` come last."""
        self.depth = None
        self.begun.clear()
        with ExitStack() as stack:
            for block in self.modules:
                around = partial(self._around, block, edits, taps, each_block)
                # Around the whole call, so that what the user's own hooks do is part of a block's output.
                stack.enter_context(around_call(block, around))
                # SqueezeBERT calls its blocks' `forward` directly.
                stack.enter_context(overrides.around_forward([block], around))
            for point, change in (*edits, *taps):
                if point.path is not None:
                    hook = on_input if point.side == "input" else on_output
                    module = self._hf.get_submodule(point.path)
                    stack.enter_context(hook(module, partial(self._at, point.depth, change), point.number))
            yield

    def _at(self, depth: Depth | None, change: Change, values: Tensor) -> Tensor | None:
        return change(values) if depth in (None, self.depth) else None

    def _around(
        self,
        block: nn.Module,
        edits: Sequence[Tap],
        taps: Sequence[Tap],
        each_block: EachBlock,
        call: Function,
        /,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        if self.depth is not None:  # the block's `forward`, inside its call
            return call(*args, **kwargs)
        turn.give_way()
        in_decoder = block not in self._in_encoder
        self.depth = Depth(in_decoder, self.begun[in_decoder])
        self.begun[in_decoder] += 1

        def edited(*args: Any, **kwargs: Any) -> Any:
            return self._leaving(call(*args, **kwargs), edits)

        for tap in self._on_stream("input", (*edits, *taps)):
            args, kwargs = _with_stream_changed(args, kwargs, tap.change)
        output = self._leaving(each_block(block, partial(edited, *args, **kwargs)), taps)
        self.depth = None
        return output

    def _leaving(self, output: Any, taps: Sequence[Tap]) -> Any:
        for point, change in self._on_stream("output", taps):
            output = _with_output_changed(output, change, point.number)
        return output

    def _on_stream(self, side: str, taps: Sequence[Tap]) -> list[Tap]:
        return [tap for tap in taps if tap.point[:3] == (side, None, self.depth)]


def on_input(module: nn.Module, change: Change, index: int = 0) -> AbstractContextManager[object]:
    def hook(_: nn.Module, args: tuple[Any, ...]) -> tuple[Any, ...] | None:
        changed = change(args[index]) if len(args) > index else None
        return None if changed is None else (*args[:index], changed, *args[index + 1 :])

    return module.register_forward_pre_hook(hook)


def on_output(module: nn.Module, change: Change, index: int = 0) -> AbstractContextManager[object]:
    return module.register_forward_hook(lambda _, __, output: _with_output_changed(output, change, index))


def before_call(module: nn.Module, callback: Callable[[], None]) -> AbstractContextManager[object]:
    return module.register_forward_pre_hook(lambda *_: callback())


class ModuleCall(NamedTuple):
    path: str
    module: nn.Module
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    output: Any


@contextmanager
def watching(modules: Iterable[tuple[str, nn.Module]], see: Callable[[ModuleCall], Any]) -> Iterator[None]:
    """`see` gets each finished call of the named modules. If it returns something, that is the call's output."""
    with ExitStack() as stack:
        for path, module in modules:
            hook = partial(lambda path, *call: see(ModuleCall(path, *call)), path)
            stack.enter_context(module.register_forward_hook(hook, with_kwargs=True))
        yield


def tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, Mapping | tuple | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(item)


def streams_in(output: Any) -> list[Tensor]:
    """The first tensor of an output, and any others of its shape. Reformer's blocks give two streams."""
    tensors = list(tensors_in(output))
    return [tensor for tensor in tensors if tensor.shape == tensors[0].shape]


def _with_output_changed(output: Any, change: Change, index: int) -> Any:
    if not (streams := streams_in(output)) or (changed := change(streams[index])) is None:
        return output
    numbers = count()
    return map_tensors(lambda one: changed if one.shape == changed.shape and next(numbers) == index else one, output)


def _with_stream_changed(args: Any, kwargs: Any, change: Change) -> Any:
    given = tensors_in((kwargs.get("hidden_states"), args, kwargs))
    stream = next((one for one in given if one.is_floating_point() and one.ndim >= 3), None)
    if stream is None or (changed := change(stream)) is None:
        return args, kwargs
    return map_tensors(lambda one: changed if one is stream else one, (args, kwargs))
