"""One forward pass, watched. It keeps each block's output and each attention call's inputs, never the weights."""

import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from explorer.engine import anatomy, patching
from explorer.engine.attention_call import AttentionCall
from explorer.engine.patching import Function
from explorer.engine.seeding import seeded
from explorer.errors import Abandoned, ExplorerError, Unavailable, summarise
from explorer.records.questions import RunId


@dataclass
class Layer:
    """One execution of a block. ALBERT runs the same block for all its layers."""

    block: nn.Module
    calls: list[AttentionCall] = field(default_factory=list)
    output: Any = None


class Capture:
    def __init__(self, hf: PreTrainedModel, run: RunId, still_wanted: Callable[[], bool]) -> None:
        _check_runnable(hf, run)
        self.hf, self.length = hf, len(run.ids)
        self.task = anatomy.task_of(hf)
        self.blocks = anatomy.find_blocks(hf)
        self.layers: list[Layer] = []
        self.current_layer: int | None = None
        """While the model runs, the layer that it is in."""
        self.draws_random_numbers = self.attends_outside_blocks = False
        self._inputs = _inputs(hf, run)

        def record_block(block: nn.Module, run_block: Callable[[], Any]) -> Any:
            if not still_wanted():
                raise Abandoned
            self.layers.append(layer := Layer(block))
            layer.output = run_block()
            return layer.output

        def record_attention(chosen: Function, eager: Function, /, *args: Any, **kwargs: Any) -> Any:
            result = chosen(*args, **kwargs)
            if self.current_layer is None:
                self.attends_outside_blocks = True
            else:
                self.layers[-1].calls.append(AttentionCall(eager, chosen is not eager, args, kwargs, result[0]))
            return result

        with patching.step(hf), patching.around_attention(record_attention):
            self._last_logits = self._forward([self.length - 1], record_block)

    @property
    def vocabulary(self) -> int:
        return self._last_logits.shape[-1]

    def logits(self, positions: list[int]) -> Tensor:
        """(position, vocabulary)."""
        return self._last_logits if positions == [self.length - 1] else self.replay(positions)

    def replay(
        self,
        positions: list[int] | None,
        really: int | None = None,
        before_full_pass: Callable[[], None] = lambda: None,
    ) -> Tensor:
        """The blocks return what they recorded, but for layer `really`, and the model runs the rest itself.

        Returns the logits at the positions, or at all of them for None.
        """
        faithful = True

        def recorded(_: nn.Module, run_block: Callable[[], Any]) -> Any:
            nonlocal faithful
            output = self.layers[self.current_layer or 0].output
            if self.current_layer == really:
                faithful = _agree(next(tensors_in(fresh := run_block())), next(tensors_in(output)), self.hf.dtype)
                return fresh
            return output

        with patching.step(self.hf), suppress(ExplorerError):
            logits = self._forward(None if positions is None else [*positions, self.length - 1], recorded)
            if faithful and _agree(logits[-1:], self._last_logits, self.hf.dtype):
                return logits if positions is None else logits[:-1]
        # This model keeps state outside its blocks' outputs, so only a full pass is right.
        before_full_pass()
        return self.full_pass(positions)

    def full_pass(self, positions: list[int] | None) -> Tensor:
        with patching.step(self.hf):
            return self._forward(positions, lambda _, run_block: run_block())

    def _forward(
        self, positions: list[int] | None, each_block: Callable[[nn.Module, Callable[[], Any]], Any]
    ) -> Tensor:
        """Runs the model, and multiplies by the vocabulary at these positions only."""
        chosen = slice(None) if positions is None else positions
        narrowed, layers = False, itertools.count()

        def narrow(_: nn.Module, args: tuple[Any, ...]) -> tuple[Any, ...] | None:
            nonlocal narrowed
            if not args or args[0].shape[:-1] != (1, self.length):
                return None
            narrowed = True
            return (args[0][:, chosen], *args[1:])

        def enter(*_: Any) -> None:
            self.current_layer = next(layers)

        def leave(*_: Any) -> None:
            self.current_layer = None

        def around(block: nn.Module, forward: Function, /, *args: Any, **kwargs: Any) -> Any:
            return each_block(block, partial(forward, *args, **kwargs))

        self.current_layer = None
        with ExitStack() as stack:
            for block in self.blocks:
                # As the last hook, `leave` comes after any that watch the block itself.
                stack.enter_context(block.register_forward_pre_hook(enter))
                stack.enter_context(block.register_forward_hook(leave))
                stack.enter_context(patching.around_forward([block], partial(around, block)))
            stack.enter_context(patching.cache_sized_activations(self.hf))
            if self.task and isinstance(head := self.hf.get_output_embeddings(), nn.Module):
                stack.enter_context(head.register_forward_pre_hook(narrow))
            output = self._call_model()
        if not self.task:
            return torch.empty(1, 0)
        logits: Tensor = output.logits[0] if narrowed else output.logits[0, chosen]
        return logits.float().cpu()

    def _call_model(self) -> Any:
        with seeded(self._inputs["input_ids"].device):  # Reformer hashes at random
            before = torch.get_rng_state()
            try:
                output = self.hf(**self._inputs)
            except Exception as error:
                raise ExplorerError(f"{type(self.hf).__name__} failed on this text. {summarise(error)}") from error
            self.draws_random_numbers |= not torch.equal(before, torch.get_rng_state())
        return output


def tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, Mapping | tuple | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(item)


def check_takes_text(hf: PreTrainedModel) -> None:
    if hf.main_input_name != "input_ids" and "input_ids" not in inspect.signature(hf.forward).parameters:
        raise Unavailable(
            f"{type(hf).__name__} takes {hf.main_input_name}, not a text, so only the Model view applies to it."
        )


def _check_runnable(hf: PreTrainedModel, run: RunId) -> None:
    check_takes_text(hf)
    name = type(hf).__name__
    if hf.config.is_encoder_decoder:
        raise Unavailable(f"{name} is an encoder-decoder, and those can't be run yet. Its tree and tokens still work.")
    with suppress(NotImplementedError):
        rows = getattr(hf.get_input_embeddings(), "num_embeddings", None)
        if rows is not None and max(run.ids) >= rows:
            raise ExplorerError(
                f"The tokenizer gives id {max(run.ids)}, and the model has embeddings only up to {rows - 1}. "
                "They don't belong together: name the right one with --tokenizer."
            )


def _inputs(hf: PreTrainedModel, run: RunId) -> dict[str, Any]:
    """What `model(**tokenizer(text))` would pass, less what this model doesn't take."""
    device = next((parameter.device for parameter in hf.parameters() if not parameter.is_meta), "cpu")
    ids = torch.tensor([run.ids], device=device)
    optional: dict[str, Any] = {"attention_mask": torch.ones_like(ids), "use_cache": False}
    if run.type_ids is not None:
        optional["token_type_ids"] = torch.tensor([run.type_ids], device=device)
    accepted = inspect.signature(hf.forward).parameters
    return {"input_ids": ids, "return_dict": True} | {name: optional[name] for name in optional if name in accepted}


def _agree(a: Tensor, b: Tensor, dtype: torch.dtype) -> bool:
    if a.shape != b.shape or not a.numel():
        return a.shape == b.shape
    tolerance = max(1e-5, 2 * torch.finfo(dtype).eps) * float(b.nan_to_num(0, 0, 0).abs().max())
    return torch.allclose(a, b, rtol=0, atol=tolerance, equal_nan=True)
