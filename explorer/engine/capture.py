"""One forward pass, watched. It keeps each block's output and each attention call's inputs, never the weights."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import Cache, PreTrainedModel

from explorer.engine import anatomy, patching
from explorer.engine.attention import recorder
from explorer.engine.attention.call import Call
from explorer.engine.attention.recorder import Recorder, Written
from explorer.engine.inputs import check_runnable, inputs_of, token_table
from explorer.engine.patching import Function
from explorer.engine.seeding import random_state, seeded
from explorer.engine.tasks import logits_in
from explorer.errors import Abandoned, ExplorerError, summarise
from explorer.records.questions import RunId
from explorer.records.tasks import TEXT_LABELS, Task

EachBlock = Callable[[nn.Module, "partial[Any]"], Any]
"""Gives a block's output. Calling the second argument really runs the block."""


@dataclass
class Layer:
    """One execution of a block. ALBERT runs the same block for all its layers."""

    block: nn.Module
    in_decoder: bool
    """Only in an encoder-decoder."""
    calls: list[Call | Written | None] = field(default_factory=list)
    output: Any = None


class Capture:
    def __init__(
        self,
        hf: PreTrainedModel,
        task: Task | None,
        run: RunId,
        decoder_ids: tuple[int, ...] | None = None,
        still_wanted: Callable[[], bool] = lambda: True,
        cache: Cache | None = None,
    ) -> None:
        """With a `cache`, the run's ids follow the tokens in it."""
        check_runnable(hf, run)
        self.hf, self.length, self.output_length = hf, len(run.ids), len(decoder_ids or run.ids)
        self.task, self.run = task, run
        self.has_logits = self.task is not None or hf.can_generate()
        self.blocks = anatomy.find_blocks(hf)
        self.layers: list[Layer] = []
        self.current_layer: int | None = None
        """While the model runs, the layer that it is in."""
        self.layers_begun = 0
        self.text_lengths = {self.length}
        """How many rows a tensor can have whose first are the text's. Reformer pads; CPM-Ant puts its own first."""
        self.draws_random_numbers = self.attends_outside_blocks = False
        self._inputs = inputs_of(hf, run, decoder_ids, cache)
        in_encoder = set(hf.get_encoder().modules() if decoder_ids else self.blocks)

        def record_attention(call: Call | Written | None) -> None:
            if self.current_layer is not None:
                self.layers[-1].calls.append(call)
            elif call is None or call.shape[2] == self.length:
                self.attends_outside_blocks = True

        attention = Recorder(record_attention)

        def record_block(block: nn.Module, run_block: Callable[[], Any]) -> Any:
            if not still_wanted():
                raise Abandoned
            self.layers.append(layer := Layer(block, block not in in_encoder))
            layer.output = attention.without_weights(run_block())
            return layer.output

        def record_padding(_: nn.Module, args: tuple[Any, ...]) -> None:
            if args and tuple(args[0].flatten()[: self.length].tolist()) == run.ids:
                self.text_lengths.add(args[0].numel())

        with patching.step(hf), attention.recording(hf, self.length), ExitStack() as hooks:
            if isinstance(table := token_table(hf), nn.Module):
                hooks.enter_context(table.register_forward_pre_hook(record_padding))
            self._last_logits = self._forward([self.output_length - 1], record_block, attention.attend)

    def stand_for(self, run: RunId, layers: list[Layer]) -> None:
        """For a pass over only the end of a text: becomes that of the whole, whose layers these are."""
        self.run, self.layers, self._inputs = run, layers, inputs_of(self.hf, run, None)
        self.length = self.output_length = len(run.ids)
        self.text_lengths = {self.length}

    @property
    def vocabulary(self) -> int:
        return self._last_logits.shape[-1]

    def logits(self, positions: list[int]) -> Tensor:
        """(position, vocabulary)."""
        return self._last_logits if positions == [self.output_length - 1] else self.replay(positions)

    def replay(
        self,
        positions: list[int] | None,
        really: int | None = None,
        watch: Callable[[], AbstractContextManager[object]] = nullcontext,
        before_full_pass: Callable[[], None] = lambda: None,
    ) -> Tensor:
        """The blocks return what they recorded, and the model runs the rest itself. Layer `really` runs, in `watch`.

        Returns the logits at the positions, or at all of them for None.
        """
        faithful = True

        def watched(_: nn.Module, run_block: Callable[[], Any]) -> Any:
            with watch() if self.current_layer == really else nullcontext():
                return run_block()

        def recorded(block: nn.Module, run_block: Callable[[], Any]) -> Any:
            nonlocal faithful
            output = self.layers[self.current_layer or 0].output
            if self.current_layer == really:
                fresh = watched(block, run_block)
                faithful = agree(next(tensors_in(fresh)), next(tensors_in(output)), self.hf.dtype)
                return fresh
            return output

        with patching.step(self.hf), suppress(ExplorerError):
            logits = self._forward(None if positions is None else [*positions, self.output_length - 1], recorded)
            if faithful and agree(logits[-1:], self._last_logits, self.hf.dtype):
                return logits if positions is None else logits[:-1]
        # This model keeps state outside its blocks' outputs, so only a full pass is right.
        before_full_pass()
        return self.steered(positions, watched)

    def full_pass(self, positions: list[int] | None) -> Tensor:
        return self.steered(positions, lambda _, run_block: run_block())

    def steered(
        self,
        positions: list[int] | None,
        each_block: EachBlock,
        at_head: Callable[[Tensor], Tensor] = lambda rows: rows,
    ) -> Tensor:
        """The logits if the blocks gave other outputs. `at_head` can change the rows that meet the vocabulary."""
        with patching.step(self.hf):
            return self._forward(positions, each_block, at_head=at_head)

    def _forward(
        self,
        positions: list[int] | None,
        each_block: EachBlock,
        attend: Function = recorder.attend,
        at_head: Callable[[Tensor], Tensor] = lambda rows: rows,
    ) -> Tensor:
        """Runs the model, and multiplies by the vocabulary at these positions only."""
        chosen = slice(None) if positions is None else positions
        narrowed = False

        def narrow(_: nn.Module, args: tuple[Any, ...]) -> tuple[Any, ...] | None:
            nonlocal narrowed
            if not args or args[0].shape[:-1] != (1, self.output_length):
                return None
            narrowed = True
            return (at_head(args[0][:, chosen]), *args[1:])

        def enter(*_: Any) -> None:
            self.current_layer, self.layers_begun = self.layers_begun, self.layers_begun + 1

        def leave(*_: Any) -> None:
            self.current_layer = None

        def around(block: nn.Module, forward: Function, /, *args: Any, **kwargs: Any) -> Any:
            if hookless := self.current_layer is None:  # SqueezeBERT calls its blocks' `forward` directly
                enter()
            output = each_block(block, partial(forward, *args, **kwargs))
            if hookless:
                leave()
            return output

        self.current_layer, self.layers_begun = None, 0
        with ExitStack() as stack:
            for block in self.blocks:
                # As the last hook, `leave` comes after any that watch the block itself.
                stack.enter_context(block.register_forward_pre_hook(enter))
                stack.enter_context(block.register_forward_hook(leave))
                stack.enter_context(patching.around_forward([block], partial(around, block)))
            stack.enter_context(patching.cache_sized_activations(self.hf))
            stack.enter_context(patching.around_attention(attend))
            if self.has_logits and isinstance(head := self.hf.get_output_embeddings(), nn.Module):
                stack.enter_context(head.register_forward_pre_hook(narrow))
            output = self._call_model()
        if not self.has_logits or (logits := logits_in(output, self.task)) is None:
            self.task, self.has_logits = None, False
            return torch.empty(1, 0)
        if self.task in TEXT_LABELS:
            logits = logits.expand(1 if positions is None else len(positions), -1)
        elif not narrowed:
            logits = logits[chosen]
        return logits.float().cpu()

    def _call_model(self) -> Any:
        # Seeded, because Reformer hashes at random.
        with seeded(device := self._inputs["input_ids"].device), patching.settings_kept(self.hf):
            before = random_state(device)
            try:
                output = self.hf(**self._inputs)
            except Exception as error:
                raise ExplorerError(f"{type(self.hf).__name__} failed on this text. {summarise(error)}") from error
            self.draws_random_numbers |= before != random_state(device)
        return output


def tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, Mapping | tuple | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(item)


def agree(a: Tensor, b: Tensor, dtype: torch.dtype) -> bool:
    if a.shape != b.shape or not a.numel():
        return a.shape == b.shape
    tolerance = max(1e-5, 2 * torch.finfo(dtype).eps) * float(b.nan_to_num(0, 0, 0).abs().max())
    return torch.allclose(a, b, rtol=0, atol=tolerance, equal_nan=True)
