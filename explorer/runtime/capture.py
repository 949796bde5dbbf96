"""One forward pass, watched. It keeps each block's output and each attention call's inputs, never the weights."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor, nn
from transformers import Cache, PreTrainedModel

from explorer.compat.caching import cached_property
from explorer.compat.torch_internals import Function, map_tensors
from explorer.errors import Abandoned, ExplorerError, ResourceError, Unavailable, check_index
from explorer.records.inputs import RunId
from explorer.records.tasks import Task
from explorer.runtime import overrides
from explorer.runtime.attention.call import Call
from explorer.runtime.attention.recorder import Recorder, Written
from explorer.runtime.edits import TensorEdit
from explorer.runtime.forward import Batch
from explorer.runtime.hooks import EachBlock, Tap, as_usual, tensors_in
from explorer.runtime.model_inputs import check_runnable, inputs_of


@dataclass
class Layer:
    """One execution of a block. ALBERT runs the same block for all its layers."""

    block: nn.Module
    in_decoder: bool
    """Only in an encoder-decoder."""
    calls: list[Call | Written | None] = field(default_factory=list)
    output: Any = None

    @property
    def shape(self) -> torch.Size:
        """Of its first output."""
        return next(tensors_in(self.output)).shape

    @property
    def is_only_attention(self) -> bool:
        """Some models have no module for a whole layer."""
        return type(self.block).__name__.endswith("Attention")


class Capture(Batch):
    def __init__(
        self,
        hf: PreTrainedModel,
        task: Task | None,
        run: RunId,
        decoder_ids: tuple[int, ...] | None = None,
        still_wanted: Callable[[], bool] = lambda: True,
        cache: Cache | None = None,
        edits: Sequence[TensorEdit] = (),
        earlier: "Capture | None" = None,
        upcast: bool = False,
    ) -> None:
        """With a `cache`, the run's ids follow the tokens in it. An `earlier` capture lends its encoder, if it can."""
        check_runnable(hf, run, decoder_ids)
        super().__init__(hf, task, inputs_of(hf, run, decoder_ids, cache), edits, upcast)
        self.run, self.decoder_ids = run, decoder_ids
        self.layers: list[Layer] = []
        self.attends_outside_blocks = False
        self.encoded: Any = None
        """What an encoder-decoder's encoder gave, which is the same for any text of the decoder."""

        def record_attention(call: Call | Written | None) -> None:
            if self.blocks.depth:
                self.layers[-1].calls.append(self._to_keep(call))
            elif call is None or call.shape[2] == self.length:
                self.attends_outside_blocks = True

        attention = Recorder(record_attention)

        def record_block(block: nn.Module, run_block: Callable[[], Any]) -> Any:
            if not still_wanted():
                raise Abandoned
            self.layers.append(layer := Layer(block, bool(self.blocks.depth and self.blocks.depth.in_decoder)))
            layer.output = attention.without_weights(run_block())
            return layer.output

        def record_encoder(forward: Function, /, *args: Any, **kwargs: Any) -> Any:
            if earlier and earlier.has_encoded(run):
                self._take_encoder_of(earlier)
            else:
                self.encoded = forward(*args, **kwargs)
            return self.encoded

        with overrides.step(hf), overrides.around_forward([hf.get_encoder()] if decoder_ids else [], record_encoder):
            self._first_pass(record_block, attention)
        if earlier is None and cache is None:
            self.check_edits_were_made()
        if self.draws_random_numbers:
            self.encoded = None  # without the encoder's draws before them, the decoder's would be others

    def has_encoded(self, run: RunId) -> bool:
        """Whether that run's encoder would do just what this one's did."""
        read = attrgetter("ids", "type_ids", "position_ids", "edits")
        return self.encoded is not None and read(run) == read(self.run)

    def standing_for(self, run: RunId) -> "Capture":
        """This same pass, for a run that differs only in a decoder's text that the pass doesn't read."""
        same = copy(self)
        same.run = run
        return same

    def _take_encoder_of(self, earlier: "Capture") -> None:
        self.encoded, self.layers = earlier.encoded, [layer for layer in earlier.layers if not layer.in_decoder]
        self.blocks.begun[False], self.attends_outside_blocks = len(self.layers), earlier.attends_outside_blocks
        self.text_lengths |= earlier.text_lengths

    def _first_pass(self, record_block: EachBlock, attention: Recorder) -> None:
        recording, last = partial(attention.recording, self.hf, self.length), [self.output_length - 1]
        self._last_logits = self.forward(last, each_block=record_block, attend=attention.attend, within=recording)

    def _to_keep(self, call: Call | Written | None) -> Call | Written | None:
        return call

    def like(self, run: RunId, still_wanted: Callable[[], bool] = lambda: True, intact: bool = False) -> "Capture":
        """Another text, with the same decoder's text, and with the same edits unless it is `intact`."""
        edits = () if intact else self.edits
        return Capture(self.hf, self.task, run, self.decoder_ids, still_wanted, edits=edits, upcast=self.upcast)

    @cached_property
    def upcast_twin(self) -> "Capture | None":
        """The same run of a half-precision model, with a float32 stream and head. None if its code can't mix dtypes."""
        try:
            twin = Capture(self.hf, self.task, self.run, self.decoder_ids, edits=self.edits, upcast=True)
        except ResourceError:
            raise
        except ExplorerError:
            return None
        return twin if twin._last_logits.max().isfinite() else None

    @property
    def vocabulary(self) -> int:
        return self._last_logits.shape[-1]

    def logits(self, positions: list[int]) -> Tensor:
        """(position, vocabulary)."""
        if positions == [self.output_length - 1]:
            return self._last_logits
        return self.forward(positions, each_block=self._recorded if self._replays else as_usual)

    @cached_property
    def _replays(self) -> bool:
        """Tried once, and not beside each position: two rows take over twice as long through a large vocabulary."""
        with suppress(ExplorerError):
            return agree(
                self.forward([self.output_length - 1], each_block=self._recorded), self._last_logits, self.dtype
            )
        return False

    def _recorded(self, *_: Any) -> Any:
        return self.layers[self.blocks.current or 0].output

    def from_layer(self, start: int, copies: int = 1) -> EachBlock:
        """For a pass in which the layers before `start` give what they recorded, and don't run."""

        def each_block(_: nn.Module, run_block: Callable[[], Any]) -> Any:
            if (at := self.blocks.current or 0) >= start:
                return run_block()
            return map_tensors(partial(_copied, copies, at == start - 1), self.layers[at].output)

        return each_block

    def replay(
        self,
        positions: list[int] | None,
        really: int | None = None,
        taps: Sequence[Tap] = (),
        watch: Callable[[], AbstractContextManager[object]] = nullcontext,
        before_full_pass: Callable[[], None] = lambda: None,
    ) -> Tensor:
        """The blocks return what they recorded, and the model runs the rest itself. Layer `really` runs, in `watch`.

        Returns the logits at the positions, or at all of them for None.
        """
        faithful = True

        def watched(_: nn.Module, run_block: Callable[[], Any]) -> Any:
            with watch() if self.blocks.current == really else nullcontext():
                return run_block()

        def recorded(block: nn.Module, run_block: Callable[[], Any]) -> Any:
            nonlocal faithful
            output = self._recorded()
            if self.blocks.current == really:
                fresh = watched(block, run_block)
                faithful = agree(next(tensors_in(fresh)), next(tensors_in(output)), self.dtype)
                return fresh
            return output

        with suppress(ExplorerError):
            with_last = None if positions is None else [*positions, self.output_length - 1]
            logits = self.forward(with_last, taps, each_block=recorded)
            if faithful and agree(logits[-1:], self._last_logits, self.dtype):
                return logits if positions is None else logits[:-1]
        # This model keeps state outside its blocks' outputs, so only a full pass is right.
        before_full_pass()
        return self.forward(positions, taps, each_block=watched)


def stream_into(layer: Layer, call: "partial[Any]") -> Tensor | None:
    """The argument of a block that its output is the next state of."""
    shape = layer.shape
    given = tensors_in((call.args, call.keywords))
    return next((part for part in given if part.is_floating_point() and part.shape == shape), None)


def agree(a: Tensor, b: Tensor, dtype: torch.dtype) -> bool:
    if a.shape != b.shape or not a.numel():
        return a.shape == b.shape
    tolerance = max(1e-5, 2 * torch.finfo(dtype).eps) * float(b.nan_to_num(0, 0, 0).abs().max())
    return torch.allclose(a, b, rtol=0, atol=tolerance, equal_nan=True)


def _copied(copies: int, really: bool, values: Tensor) -> Tensor:
    """Only the output that the next layer reads needs memory of its own."""
    if not values.ndim or len(values) != 1:
        return values
    wide = values.expand(copies, *values.shape[1:])
    return wide.clone() if really and values.ndim == 3 else wide


def hidden_states(capture: Capture, layer: int) -> Tensor:
    """(token, width), after a layer."""
    check_index("layer", layer, sum(not other.in_decoder for other in capture.layers), "This model")
    if capture.layers[layer].is_only_attention:
        name = type(capture.layers[layer].block).__name__
        raise Unavailable(f"This model has no module for a whole layer, only {name} and its like.")
    output = capture.layers[layer].output
    hidden = getattr(output, "hidden_states", None)
    hidden = hidden if isinstance(hidden, Tensor) else next(tensors_in(output))
    if hidden.ndim != 3 or len(hidden) != 1 or hidden.shape[1] not in capture.text_lengths:
        raise Unavailable(f"Layer {layer}'s output, {list(hidden.shape)}, isn't one vector for each token.")
    return hidden[0, : capture.length]
