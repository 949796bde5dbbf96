"""One forward pass, watched. It keeps each block's output and each attention call's inputs, never the weights."""

import inspect
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from explorer.engine import anatomy, patching
from explorer.engine.attention_call import AttentionCall
from explorer.engine.patching import Function
from explorer.errors import Abandoned, ExplorerError, Unavailable, summarise
from explorer.records.questions import RunId

SEED = 0


@dataclass
class Layer:
    """One execution of a block. ALBERT runs the same block for all its layers."""

    calls: list[AttentionCall] = field(default_factory=list)
    output: Any = None


class Capture:
    def __init__(self, hf: PreTrainedModel, run: RunId, still_wanted: Callable[[], bool]) -> None:
        _check_runnable(hf)
        self.hf, self.length = hf, len(run.ids)
        self.task = anatomy.task_of(hf)
        self.layers: list[Layer] = []
        self.draws_random_numbers = self.attends_outside_blocks = False
        self._blocks = anatomy.find_blocks(hf)
        self._inputs = _inputs(hf, run)
        running: list[Layer] = []

        def record_block(forward: Function, /, *args: Any, **kwargs: Any) -> Any:
            if not still_wanted():
                raise Abandoned
            running.append(Layer())
            running[-1].output = forward(*args, **kwargs)
            self.layers.append(running.pop())
            return self.layers[-1].output

        def record_attention(chosen: Function, eager: Function, /, *args: Any, **kwargs: Any) -> Any:
            result = chosen(*args, **kwargs)
            if running:
                running[-1].calls.append(AttentionCall(eager, chosen is not eager, args, kwargs, result[0]))
            else:
                self.attends_outside_blocks = True
            return result

        with (
            patching.step(hf),
            patching.around_forward(self._blocks, record_block),
            patching.around_attention(record_attention),
            patching.cache_sized_activations(hf),
        ):
            self._last_logits = self._forward([self.length - 1])

    def logits(self, positions: list[int]) -> Tensor:
        """(position, vocabulary). The blocks return what they recorded, and the model runs its own tail."""
        last = self.length - 1
        if positions == [last]:
            return self._last_logits
        outputs = (layer.output for layer in self.layers)
        with patching.step(self.hf):
            with patching.around_forward(self._blocks, lambda *_, **__: next(outputs)):
                replayed = self._forward([*positions, last])
            if _agree(replayed[-1:], self._last_logits, self.hf.dtype):
                return replayed[:-1]
            # This model keeps state outside its blocks' outputs, so only a full pass is right.
            return self._forward(positions)

    def _forward(self, positions: list[int]) -> Tensor:
        """Runs the model, and multiplies by the vocabulary at these positions only."""
        narrowed = False

        def narrow(_: nn.Module, args: tuple[Any, ...]) -> tuple[Any, ...] | None:
            nonlocal narrowed
            if not args or args[0].shape[:-1] != (1, self.length):
                return None
            narrowed = True
            return (args[0][:, positions], *args[1:])

        with ExitStack() as stack:
            if self.task and isinstance(head := self.hf.get_output_embeddings(), nn.Module):
                stack.enter_context(head.register_forward_pre_hook(narrow))
            output = self._call_model()
        if not self.task:
            return torch.empty(len(positions), 0)
        logits: Tensor = output.logits[0] if narrowed else output.logits[0, positions]
        return logits.float().cpu()

    def _call_model(self) -> Any:
        # Reformer hashes at random. A fixed seed gives the same answer each time, and the caller's state is kept.
        device = self._inputs["input_ids"].device
        with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
            seeded = torch.default_generator.manual_seed(SEED).get_state()
            if device.type == "cuda":
                torch.cuda.default_generators[device.index].manual_seed(SEED)
            try:
                output = self.hf(**self._inputs)
            except Exception as error:
                raise ExplorerError(f"{type(self.hf).__name__} failed on this text. {summarise(error)}") from error
            self.draws_random_numbers |= not torch.equal(seeded, torch.get_rng_state())
        return output


def _check_runnable(hf: PreTrainedModel) -> None:
    name = type(hf).__name__
    if hf.main_input_name != "input_ids":
        raise Unavailable(f"{name} takes {hf.main_input_name}, not a text. Its tree still works.")
    if hf.config.is_encoder_decoder:
        raise Unavailable(f"{name} is an encoder-decoder, and those can't be run yet. Its tree and tokens still work.")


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
    tolerance = max(1e-5, 2 * torch.finfo(dtype).eps) * float(b.nan_to_num(0, 0, 0).abs().max())
    return torch.allclose(a, b, rtol=0, atol=tolerance, equal_nan=True)
