"""Runs a model on one text, with a say in what each block gives."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from explorer.errors import ExplorerError, check_device, summarise
from explorer.models import anatomy
from explorer.models.seeding import random_state, seeded
from explorer.models.tasks import logits_in
from explorer.records.tasks import TEXT_LABELS, Task
from explorer.runtime import overrides
from explorer.runtime.attention import recorder
from explorer.runtime.edits import Switch, switched_off
from explorer.runtime.mixed_precision import coarsest_dtype, float32_stream
from explorer.runtime.overrides import Function

EachBlock = Callable[[nn.Module, "partial[Any]"], Any]
"""Gives a block's output. Calling the second argument really runs the block."""


def as_usual(_: nn.Module, run_block: Callable[[], Any]) -> Any:
    return run_block()


class Passes:
    def __init__(
        self,
        hf: PreTrainedModel,
        task: Task | None,
        inputs: dict[str, Any],
        switches: tuple[Switch, ...],
        upcast: bool = False,
    ) -> None:
        """With `upcast`, a half-precision model gets a float32 residual stream and head."""
        self.upcast, self.dtype = upcast, coarsest_dtype(hf)
        self.hf, self.task, self._inputs, self.switches = hf, task, inputs, switches
        self.output_length: int = inputs.get("decoder_input_ids", inputs["input_ids"]).shape[1]
        self.has_logits = task is not None or hf.can_generate()
        self.blocks = anatomy.find_blocks(hf)
        self.current_layer: int | None = None
        """While the model runs, the layer that it is in."""
        self.layers_begun = 0
        self.draws_random_numbers = False

    def full_pass(self, positions: list[int] | None) -> Tensor:
        return self.steered(positions, as_usual)

    def steered(
        self,
        positions: list[int] | None,
        each_block: EachBlock,
        at_head: Callable[[Tensor], Tensor] = lambda rows: rows,
        copies: int = 1,
        within: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> Tensor:
        """The logits if the blocks gave other outputs. `at_head` can change the rows that meet the vocabulary.

        With several `copies` of the text in one batch, their rows follow each other.
        """
        with overrides.step(self.hf), within():
            return self._forward(positions, each_block, at_head=at_head, copies=copies)

    def _forward(
        self,
        positions: list[int] | None,
        each_block: EachBlock,
        attend: Function = recorder.attend,
        at_head: Callable[[Tensor], Tensor] = lambda rows: rows,
        copies: int = 1,
    ) -> Tensor:
        """Runs the model, and multiplies by the vocabulary at these positions only."""
        chosen = slice(None) if positions is None else positions
        narrowed = False

        def narrow(_: nn.Module, args: tuple[Any, ...]) -> tuple[Any, ...] | None:
            nonlocal narrowed
            if not args or args[0].shape[:-1] != (copies, self.output_length):
                return None
            narrowed = True
            return (at_head(args[0][:, chosen]), *args[1:])

        def around(block: nn.Module, call: Function, /, *args: Any, **kwargs: Any) -> Any:
            if self.current_layer is not None:  # the block's `forward`, inside its call
                return call(*args, **kwargs)
            self.current_layer, self.layers_begun = self.layers_begun, self.layers_begun + 1
            output = each_block(block, partial(call, *args, **kwargs))
            self.current_layer = None
            return output

        self.current_layer, self.layers_begun = None, 0
        with ExitStack() as stack:
            for block in self.blocks:
                # Around the whole call, so that what the user's own hooks do is part of a block's output.
                stack.enter_context(overrides.around_call(block, partial(around, block)))
                # SqueezeBERT calls its blocks' `forward` directly.
                stack.enter_context(overrides.around_forward([block], partial(around, block)))
            stack.enter_context(switched_off(self.hf, self.switches, lambda: self.current_layer))
            stack.enter_context(overrides.cache_sized_activations(self.hf))
            stack.enter_context(overrides.around_attention(attend))
            if self.has_logits and isinstance(head := self.hf.get_output_embeddings(), nn.Module):
                stack.enter_context(head.register_forward_pre_hook(narrow))
            if self.upcast:
                stack.enter_context(float32_stream(self.hf, lambda: self.current_layer is not None))
            output = self._call_model(copies)
        if not self.has_logits or (logits := logits_in(output, self.task)) is None:
            self.task, self.has_logits = None, False
            return torch.empty(1, 0)
        logits = logits.reshape(copies, -1, logits.shape[-1])
        if self.task in TEXT_LABELS:
            logits = logits.expand(-1, 1 if positions is None else len(positions), -1)
        elif not narrowed:
            logits = logits[:, chosen]
        return logits.flatten(0, 1).float().cpu()

    def _call_model(self, copies: int) -> Any:
        inputs = {
            name: value.repeat(copies, 1) if isinstance(value, Tensor) else value
            for name, value in self._inputs.items()
        }
        # Seeded, because Reformer hashes at random.
        with seeded(device := self._inputs["input_ids"].device), overrides.settings_kept(self.hf):
            before = random_state(device)
            try:
                output = self.hf(**inputs)
            except ExplorerError:
                raise
            except Exception as error:
                check_device(error)
                raise ExplorerError(f"{type(self.hf).__name__} failed on this text. {summarise(error)}") from error
            self.draws_random_numbers |= before != random_state(device)
        return output
