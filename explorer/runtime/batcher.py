"""Runs any number of texts in batches of like lengths, as large as the memory allows."""

from collections.abc import Callable, Iterator, Sequence
from typing import Generic, Protocol, TypeVar

from torch import Tensor
from transformers import PreTrainedModel

from explorer.errors import ExplorerError, Fatal, OutOfMemory, check_device
from explorer.models.anatomy import layers_and_heads
from explorer.models.devices import memory
from explorer.records.inputs import Input, RunId
from explorer.records.sites import Edit
from explorer.records.tasks import Task
from explorer.runtime.batching import chooses_keys, is_as_alone, most_padded, padded
from explorer.runtime.forward import Batch
from explorer.runtime.locations import placed_edits
from explorer.runtime.memory_estimate import bytes_in_a_batch, check_room
from explorer.runtime.model_inputs import token_table

# A larger batch is no quicker for each text, and keeps other questions waiting.
_TOKENS_AT_ONCE = {"cpu": 1024}
_TOKENS_ON_A_GPU = 32768
# Up to so many tokens, a batch takes as long as reading the weights does, and padding is free.
_FREE_SHARE = 1 / 4
_MOST_PADDING = 0.1


class Item(Protocol):
    @property
    def input(self) -> Input: ...


T = TypeVar("T", bound=Item)


class Batcher(Generic[T]):
    def __init__(
        self,
        hf: PreTrainedModel,
        task: Task | None,
        edits: Sequence[Edit],
        measure: Callable[[Batch, Sequence[T]], Sequence[Tensor]],
        logits_per_token: int = 0,
    ) -> None:
        """`measure` runs a batch, and gives a few numbers for each of its items."""
        self._hf, self._task, self._edits, self._measure = hf, task, edits, measure
        self._device, self._logits_per_token = memory.input_device(hf), logits_per_token
        self._most_tokens = _TOKENS_AT_ONCE.get(self._device.type, _TOKENS_ON_A_GPU)
        self._checked_lengths: dict[tuple[bool, bool], int] = {}
        """By which of the two stacks had padding."""
        self.can_batch = not chooses_keys(hf)
        """False once a text has given other numbers in a batch than alone."""

    def run(self, items: Sequence[T]) -> Iterator[list[tuple[T, Tensor | ExplorerError]]]:
        """A batch's items at a time, the shortest first, each with its numbers or with why it has none."""
        items, done = sorted(items, key=_length), 0
        while done < len(items):
            some = items[done : done + self._batch_size(items, done)]
            try:
                results: Sequence[Tensor | ExplorerError] | None = self._checked(some)
            except Fatal:
                raise
            except ExplorerError as error:
                results = [ExplorerError(str(error))]  # without the traceback, which holds the batch
                if len(some) > 1:
                    results, self._most_tokens = None, len(some) * _length(some[-1]) // 2
                    self.can_batch &= isinstance(error, OutOfMemory)
            if results is not None:
                done += len(some)
                yield list(zip(some, results, strict=True))

    def _batch_size(self, items: Sequence[T], start: int) -> int:
        if not self.can_batch:
            return 1
        room, tokens = memory.free_memory(self._device) // 2, 0
        width = getattr(token_table(self._hf), "embedding_dim", 4096)
        heads = layers_and_heads(self._hf)[1] or 1
        for count, at in enumerate(range(start, len(items)), 1):
            length = _length(items[at])
            tokens, slots = tokens + length, count * length
            needed = count * bytes_in_a_batch(length, width, heads, self._logits_per_token)
            is_wasteful = slots > max(tokens * (1 + _MOST_PADDING), self._most_tokens * _FREE_SHARE)
            if slots > self._most_tokens or needed > room or is_wasteful:
                return max(count - 1, 1)
        return len(items) - start

    def _checked(self, items: Sequence[T]) -> Sequence[Tensor] | None:
        """None if the batch isn't what its texts give alone. That is tried again each time that lengths double."""
        results, longest = self._results(items), _length(items[-1])
        sizes = [{len(item.input.ids) for item in items}, {len(item.input.target_ids or ()) for item in items}]
        padding = len(sizes[0]) > 1, len(sizes[1]) > 1
        if len(items) > 1 and longest >= 2 * self._checked_lengths.get(padding, 0):
            rows = most_padded(self._hf, [item.input for item in items])
            if not all(is_as_alone(results[row], self._results([items[row]])[0], self._hf) for row in rows):
                self.can_batch = False
                return None
            self._checked_lengths[padding] = longest
        return results

    def _results(self, items: Sequence[T]) -> Sequence[Tensor]:
        hf, inputs = self._hf, [item.input for item in items]
        if len(inputs) == 1:
            check_room(hf, self._task, RunId.of(inputs[0], ()))
        try:
            return self._measure(padded(hf, self._task, inputs, placed_edits(hf, self._edits, inputs[0])), items)
        except RuntimeError as error:
            check_device(error)
            raise


def _length(item: Item) -> int:
    return max(len(item.input.ids), len(item.input.target_ids or ()))
