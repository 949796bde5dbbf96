"""The one place where a model is called for an analysis."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from explorer.compat.torch_internals import Function
from explorer.errors import ExplorerError, check_device, check_index, summarise
from explorer.models.anatomy import coarsest_dtype
from explorer.models.devices.memory import input_device
from explorer.models.seeding import random_state, seeded
from explorer.models.tasks import logits_in
from explorer.records.tasks import TEXT_LABELS, Task
from explorer.runtime import overrides
from explorer.runtime.attention import recorder
from explorer.runtime.edits import Lengths, TensorEdit, taps_of
from explorer.runtime.hooks import Blocks, EachBlock, Point, Tap, as_usual, on_input, tensors_in
from explorer.runtime.mixed_precision import float32_stream
from explorer.runtime.model_inputs import token_table


class Batch:
    """A model with its input tensors and the edits in force. It can be run any number of times."""

    def __init__(
        self,
        hf: PreTrainedModel,
        task: Task | None,
        tensors: dict[str, Any],
        edits: Sequence[TensorEdit] = (),
        upcast: bool = False,
        lengths: dict[bool, Sequence[int]] | None = None,
    ) -> None:
        """With `upcast`, a half-precision model gets a float32 residual stream and head. Padded rows need `lengths`."""
        self.hf, self.task, self.edits = hf, task, edits
        self.upcast, self.dtype = upcast, coarsest_dtype(hf)
        self.has_logits = task is not None or hf.can_generate()
        self.blocks = Blocks(hf)
        self.draws_random_numbers = False
        self._reached: set[Point] = set()
        self._take(tensors, lengths)

    def _take(self, tensors: dict[str, Any], lengths: dict[bool, Sequence[int]] | None = None) -> None:
        stacks = {False: tensors.get("input_ids"), True: tensors.get("decoder_input_ids")}
        widths = {stack: ids.shape[1] for stack, ids in stacks.items() if ids is not None}
        self._tensors, self._rows = tensors, len(next(tensors_in(tensors)))
        self._lengths = lengths or {stack: [width] * self._rows for stack, width in widths.items()}
        self.length: int = widths.get(False, 0)
        self.output_length: int = widths.get(True, self.length)
        self.text_lengths = {self.length}
        """How many positions a tensor can have that begins with the text's. Reformer pads; CPM-Ant adds a prefix."""

    def lengths(self, copies: int = 1) -> Lengths:
        by_stack: dict[bool, Sequence[int]] = {stack: [*some] * copies for stack, some in self._lengths.items()}
        return Lengths(self._rows * copies, by_stack, self.text_lengths, self._reached)

    def forward(
        self,
        positions: list[int] | list[list[int]] | None,
        taps: Sequence[Tap] = (),
        *,
        each_block: EachBlock = as_usual,
        at_head: Callable[[Tensor], Tensor] = lambda rows: rows,
        reduce: Callable[[Tensor], Tensor] = lambda logits: logits,
        attend: Function = recorder.attend,
        copies: int = 1,
        within: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> Tensor:
        """(row × position, class): the logits at the `positions`, which can be a list for each row, or None for all.

        Only those meet the vocabulary's matrix, after `at_head`. The `taps` read or change tensors in this pass alone,
        `each_block` can stand in for a block, and `attend` for the attention function. Each of the `copies` has all the
        batch's rows. The model runs inside `within`, which can turn gradients on. `reduce` gets the logits on their
        device, and only what it gives comes to the CPU.
        """
        hf, rows, narrowed = self.hf, self._rows * copies, False
        chosen: tuple[Any, Any] = slice(None), slice(None) if positions is None else positions
        if positions and isinstance(positions[0], list):
            chosen = [[row] for row in range(rows)], positions

        def narrow(states: Tensor) -> Tensor | None:
            nonlocal narrowed
            if states.shape[:-1] != (rows, self.output_length):
                return None
            narrowed = True
            return at_head(states[chosen])

        with overrides.step(hf), within(), ExitStack() as stack:
            stack.enter_context(self.blocks.tapped(taps_of(self.edits, self.lengths(copies)), taps, each_block))
            stack.enter_context(overrides.around_attention(attend))
            if self.length and copies == 1 and isinstance(table := token_table(hf), nn.Module):
                stack.enter_context(on_input(table, self._note_own_padding))
            if self.has_logits and isinstance(head := hf.get_output_embeddings(), nn.Module):
                stack.enter_context(on_input(head, narrow))
            if self.upcast:
                stack.enter_context(float32_stream(hf, lambda: self.blocks.depth is not None))
            output = self._call_model(copies)
        for depth in filter(None, (one.point.depth for some in (taps, self.edits) for one in some)):
            check_index("layer", depth.layer, self.blocks.begun[depth.in_decoder], "This model")

        if not self.has_logits or (logits := logits_in(output, self.task)) is None:
            self.task, self.has_logits = None, False
            return torch.empty(1, 0)
        logits = logits.reshape(rows, -1, logits.shape[-1])
        if self.task in TEXT_LABELS:
            logits = logits.expand(-1, 1 if positions is None else torch.tensor(positions).shape[-1], -1)
        elif not narrowed:
            logits = logits[chosen]
        return reduce(logits.flatten(0, 1)).float().cpu()

    def check_edits_were_made(self) -> None:
        """After a pass in which every block ran."""
        for edit in self.edits:
            if edit.site.part == "module" and edit.point not in self._reached:
                raise ExplorerError(f"The model doesn't call {edit.site}, so editing it would do nothing.")

    def _note_own_padding(self, ids: Tensor) -> None:
        count, given = ids.numel() // self._rows, self._tensors["input_ids"]
        if count > self.length and torch.equal(ids.flatten()[: self.length].cpu(), given[0].cpu()):
            self.text_lengths.add(count)

    def _call_model(self, copies: int) -> Any:
        inputs = {
            name: torch.cat([value] * copies) if isinstance(value, Tensor) else value
            for name, value in self._tensors.items()
        }
        # Seeded, because Reformer hashes at random.
        with seeded(device := input_device(self.hf)), overrides.settings_kept(self.hf):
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
