"""Runs copies of a text in one batch, each with one part of one layer zeroed, or taken from another run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map, tree_map_only

from explorer.analyses.causes.results import Part
from explorer.runtime.capture import Capture
from explorer.runtime.site_map import Stage

Tap = Callable[[str, Tensor], Tensor]
"""Gets a module's path, and the heads that enter it or the MLP's output that leaves it. Gives what goes on."""


@contextmanager
def tapped(capture: Capture, stage: Stage, index: int, tap: Tap) -> Iterator[None]:
    """`index` is the stage's place among the capture's layers."""

    def entering(path: str, _: nn.Module, args: tuple[Any, ...]) -> tuple[Any, ...] | None:
        return (tap(path, args[0]), *args[1:]) if capture.current_layer == index else None

    def leaving(path: str, _: nn.Module, __: Any, output: Any) -> Any:
        if capture.current_layer != index:
            return None
        return tap(path, output) if isinstance(output, Tensor) else (tap(path, output[0]), *output[1:])

    module = capture.hf.get_submodule
    with ExitStack() as hooks:
        for site in stage.sites:
            hooks.enter_context(module(site.path).register_forward_pre_hook(partial(entering, site.path)))
        for path in stage.mlp:
            hooks.enter_context(module(path).register_forward_hook(partial(leaving, path)))
        yield


class Changes:
    def __init__(self, capture: Capture, stage: Stage, index: int, source: Capture | None) -> None:
        """Parts are taken from the `source`, or without one zeroed."""
        self._capture, self._stage, self._index, self._source = capture, stage, index, source
        self._taken: dict[str, Tensor] = {}
        self.replays: bool | None = None
        """Whether one copy gives the right numbers with the earlier layers replayed, once that has been tried."""
        if source:

            def keep(path: str, values: Tensor) -> Tensor:
                self._taken[path] = values.clone()
                return values

            with tapped(source, stage, index, keep):
                source.replay([0], really=index)

    def logits(self, parts: Sequence[Part | None], positions: list[int] | None, replay: bool) -> Tensor:
        """A copy for each part, and for None one that is unchanged. With `replay`, earlier layers don't run."""
        capture, index, copies = self._capture, self._index, len(parts)
        first_to_run = index + ({part.part for part in parts if part} == {"residual"})

        def each_block(_: nn.Module, run_block: Callable[[], Any]) -> Any:
            at = capture.current_layer or 0
            if replay and at < first_to_run:
                output = tree_map_only(
                    Tensor, partial(_copied, copies, at == first_to_run - 1), capture.layers[at].output
                )
            else:
                output = run_block()
            return self._restore_stream(output, parts) if at == index else output

        with tapped(capture, self._stage, index, partial(self._change, parts)):
            return capture.steered(positions, each_block, copies=copies)

    def _change(self, parts: Sequence[Part | None], path: str, values: Tensor) -> Tensor:
        changed = values.clone(memory_format=torch.contiguous_format)
        rows = changed.view(len(parts), -1, values.shape[-1])  # (copy, token, width)
        for row, part in zip(rows, parts, strict=True):
            if part and (columns := self._columns(part, path)):
                row[:, columns] = self._taken[path].reshape(row.shape)[:, columns] if self._source else 0
        return changed

    def _columns(self, part: Part, path: str) -> slice | None:
        if part.part == "mlp":
            return slice(None) if path in self._stage.mlp else None
        sites = (site for site in self._stage.sites if (site.path, site.kind) == (path, part.kind))
        return next(
            (site.columns(part.head) for site in sites if part.head is not None and part.head in site.heads), None
        )

    def _restore_stream(self, output: Any, parts: Sequence[Part | None]) -> Any:
        restored = [(copy, part.position) for copy, part in enumerate(parts) if part and part.part == "residual"]
        if not restored or self._source is None:
            return output
        clean = self._source.layers[self._index]

        def restore(values: Any, source: Any) -> Any:
            if not isinstance(source, Tensor) or source.shape != clean.shape:
                return values
            values = values.clone()
            for copy, position in restored:
                tokens = slice(None) if position is None else position
                values[copy, tokens] = source[0, tokens]
            return values

        return tree_map(restore, output, clean.output)


def _copied(copies: int, really: bool, values: Tensor) -> Tensor:
    """Only the output that the next layer reads needs memory of its own."""
    if not values.ndim or len(values) != 1:
        return values
    wide = values.expand(copies, *values.shape[1:])
    return wide.clone() if really and values.ndim == 3 else wide
