"""Runs the model's own final norm and head on an earlier layer's output."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from explorer.compat.torch_internals import map_tensors
from explorer.errors import Abandoned, ExplorerError, ResourceError, Unavailable
from explorer.records.tasks import OVER_VOCABULARY
from explorer.runtime.capture import Layer, agree, stream_into
from explorer.runtime.outputs.readout import POSITIONS_PER_PASS, Readout

# Positions on both sides of those asked for get ready too, since the cursor is about to go there.
_NEARBY = 32


class Unembedding:
    """Row 0 is the embedding, and row `n` the output of layer `n - 1`."""

    def __init__(self, readout: Readout) -> None:
        self._readout, self._capture, self.rows = readout, readout.capture, len(readout.layers) + 1
        self._kept: tuple[range, list[Tensor]] = range(0), []
        if len({layer.shape for layer in readout.layers}) != 1:
            raise self._unavailable("its layers' outputs differ in shape")
        last = [self._capture.output_length - 1]
        try:
            # With every block giving the last one's output, anything that bypasses the blocks would show.
            exact = agree(self._through(self.rows - 1, last), self._capture.logits(last), self._capture.dtype)
        except ResourceError:
            raise
        except ExplorerError:
            exact = False
        if not exact:
            raise self._unavailable("its head reads more than the last layer's output")

    def logits(self, positions: range | None, rows: range) -> Tensor:
        """(row, position, class). None is all positions."""
        listed = None if positions is None else list(positions)
        if listed is None or positions is None or not (inputs := self._head_inputs(positions)):
            return torch.stack([self._through(row, listed) for row in rows])
        # One product with the vocabulary for all rows: reading that matrix takes longer than a few rows of it do.
        stacked = torch.cat([inputs[row] for row in rows], dim=1)
        return self._through(self.rows - 1, listed, lambda _: stacked).view(len(rows), len(listed), -1)

    def batches(self, positions: int) -> list[range]:
        size = max(POSITIONS_PER_PASS // positions, 1)
        return [range(start, min(start + size, self.rows)) for start in range(0, self.rows, size)]

    def _head_inputs(self, positions: range) -> list[Tensor]:
        """For each row, what the vocabulary's matrix is applied to. Empty for a head without one."""
        if self._readout.task not in OVER_VOCABULARY:
            return []
        if positions[0] not in self._kept[0] or positions[-1] not in self._kept[0]:
            around = range(max(positions[0] - _NEARBY, 0), min(positions.stop + _NEARBY, self._capture.output_length))
            found: list[Tensor] = []

            def keep(rows: Tensor) -> Tensor:
                found.append(rows)
                raise Abandoned

            for row in range(self.rows):
                with suppress(Abandoned):
                    self._through(row, list(around), keep)
                if not found:
                    break
            self._kept = around, found
        start = positions[0] - self._kept[0].start
        return [rows[:, start : start + len(positions)] for rows in self._kept[1]]

    def _through(
        self, row: int, positions: list[int] | None, at_head: Callable[[Tensor], Tensor] = lambda rows: rows
    ) -> Tensor:
        layers, capture = self._readout.layers, self._capture
        output = layers[row - 1].output if row else None

        def give(_: nn.Module, run_block: "partial[Any]") -> Any:
            nonlocal output
            layer = capture.layers[capture.blocks.current or 0]
            if layer.in_decoder != layers[0].in_decoder:
                return layer.output
            if output is None:
                output = self._unchanged(layer, run_block)
            return output

        return capture.forward(positions, each_block=give, at_head=at_head)

    def _unchanged(self, layer: Layer, call: "partial[Any]") -> Any:
        """The output of a block that passes its input on."""
        if (embedding := stream_into(layer, call)) is None:
            raise self._unavailable("its first layer's input isn't shaped like its output")
        return map_tensors(lambda part: embedding if part.shape == embedding.shape else part, layer.output)

    def _unavailable(self, reason: str) -> Unavailable:
        return Unavailable(f"The lens isn't available for {type(self._capture.hf).__name__}, because {reason}.")
