"""One pass of a text through a model, and the questions that it answers."""

from collections.abc import Callable
from functools import cached_property
from itertools import chain

import torch
from torch import Tensor
from transformers import PreTrainedModel

from explorer.engine import attention, embedding, predict, watching
from explorer.engine.capture import Capture
from explorer.engine.seeding import SEED
from explorer.errors import ExplorerError, Unavailable, check_index
from explorer.records.attention import Attention, AttentionMap
from explorer.records.base import Array
from explorer.records.embedding import Embedding, Neighbour, Similarity
from explorer.records.inspection import Activity, Fault
from explorer.records.model import Task
from explorer.records.prediction import Distribution, Prediction
from explorer.records.questions import RunId
from explorer.tokenizing.reader import Reader

_UNITS = 8
_NOT_FINITE = "Some values are NaN or infinite: the weights hold such values, or the model overflowed in this dtype."


class Run:
    def __init__(
        self,
        hf: PreTrainedModel,
        reader: Reader,
        id: RunId,
        notes: tuple[str, ...] = (),
        still_wanted: Callable[[], bool] = lambda: True,
    ) -> None:
        self.id, self._reader, self._notes = id, reader, notes
        self._capture = Capture(hf, id, still_wanted)
        self._watched: dict[tuple[str, int | None], watching.Watched] = {}
        if self._capture.draws_random_numbers:
            self._notes += (f"This model draws random numbers as it runs. These results are for seed {SEED}.",)

    def attention(self, layer: int, head: int, position: int | None = None) -> Attention:
        """One head's weights from every token, or from the one at `position`."""
        positions = self._positions(position)
        weights, masked = attention.weights(self._capture, layer, head, positions)
        return Attention(
            layer=layer,
            head=head,
            layers=len(self._capture.layers),
            heads=self._capture.layers[layer].calls[0].heads,
            positions=positions,
            queries=[self._texts[at] for at in positions],
            keys=self._texts,
            labels=self._labels,
            weights=weights.numpy(),
            masked=masked.numpy(),
            notes=self._notes_on(weights),
        )

    def attention_map(self, layer: int, head: int, rows: int, columns: int) -> AttentionMap:
        """One head's weights, pooled to at most `rows` × `columns` without ever holding them all."""
        cells = attention.pooled(self._capture, layer, head, rows, columns)
        return AttentionMap(layer, head, self._labels, cells.numpy(), notes=self._notes_on(cells))

    def predict(self, top: int = 10, position: int | None = None, *, loss: bool = True) -> Prediction:
        """The likeliest tokens after the last one, or at each mask, or at `position`."""
        task = self._task()
        if top < 1:
            raise ExplorerError(f"Can't list the top {top} candidates. Ask for 1 or more.")
        positions = self._predicted_positions() if position is None else self._positions(position)
        size = predict.POSITIONS_PER_PASS
        passes = (self._capture.logits(positions[at : at + size]) for at in range(0, len(positions), size))

        distributions = []
        notes: list[str] = []
        for at, logits in zip(positions, chain.from_iterable(passes), strict=True):
            written = self._written(at)
            candidates = predict.rank_candidates(logits, self._reader, top, written)
            distributions.append(Distribution(at, self._labels[at], *candidates))
            notes.extend(self._notes_on(logits))
            if task == "fill-mask" and written is not None:
                notes.append(f"This token isn't masked, so the model can see it. Write {self._mask} to hide it.")
        return Prediction(task, distributions, self._loss if loss else None, notes=tuple(dict.fromkeys(notes)))

    def logits(self, position: int | None = None) -> Array:
        """(token, vocabulary), or (vocabulary,) for one `position`."""
        self._task()
        logits = self._capture.logits(self._positions(position)).numpy().copy()
        return logits if position is None else logits[0]

    def activation(self, module: str, layer: int | None = None) -> Array:
        """A module's first output, without the batch axis. `layer` chooses among the runs of a shared block."""
        output = self._watch(module, layer).output
        if output is None:
            raise Unavailable(f"{module} gave no tensor in this run: the model doesn't call it.")
        output = output.float() if output.dtype == torch.bfloat16 else output
        values: Array = (output.squeeze(0) if output.ndim > 1 else output).numpy().copy()
        return values

    def activity(self, module: str, position: int, layer: int | None = None) -> Activity:
        """A module's shapes, its output's norm at each token, and its largest units at `position`."""
        self._positions(position)
        watched = self._watch(module, layer)
        values, norms, units, notes = watched.by_token(len(self.id.ids)), None, [], self._notes
        if values is not None:
            at_position = values[position].float()
            largest = at_position.abs().topk(min(_UNITS, len(at_position))).indices.tolist()
            units = [(index, float(at_position[index])) for index in largest]
            lengths = torch.linalg.vector_norm(values, dim=1, dtype=torch.promote_types(values.dtype, torch.float32))
            norms, notes = lengths.numpy(), self._notes_on(lengths)
        shapes = watched.input_shapes, watched.output_shapes
        return Activity(module, watched.layer, watched.calls, *shapes, position, norms, units, notes=notes)

    def embedding(self, position: int, neighbours: int = 10) -> Embedding:
        """A token's vectors up to the first block, and its nearest rows in the embedding table."""
        self._positions(position)
        id, reader = self.id.ids[position], self._reader
        vectors = embedding.vectors_at(self._capture, self._embedding_stages, position, id)
        nearest = embedding.neighbours(self._capture, id, len(reader.tokenizer), neighbours)
        found = [Neighbour(other, reader.label(other), cosine) for other, cosine in nearest]
        return Embedding(position, id, self._labels[position], vectors, found, notes=self._notes)

    def similarity(self, layer: int, start: int = 0, end: int | None = None) -> Similarity:
        """Cosines between the tokens from `start` to `end`, in a layer's output."""
        self._positions(start)
        end = len(self.id.ids) if end is None else min(end, len(self.id.ids))
        cosines = embedding.cosines(self._capture, layer, start, end)
        cells = cosines[:, start:end].clone()
        cosines.diagonal(start).fill_(-torch.inf)
        values, others = (part.tolist() for part in cosines.max(dim=1))
        closest = [(at, self._labels[at], value) for at, value in zip(others, values, strict=True) if value >= -1]
        return Similarity(layer, start, self._labels[start:end], cells.numpy(), closest, notes=self._notes_on(cells))

    def first_fault(self) -> Fault:
        """The first module whose output holds a NaN or an infinity, if any does."""
        path, layer = watching.first_fault(self._capture) or (None, None)
        return Fault(path, layer, notes=self._notes)

    def _watch(self, module: str, layer: int | None) -> watching.Watched:
        """The latest is kept, so that moving along the text costs nothing."""
        key = module, watching.layer_of(self._capture, module, layer)
        if key not in self._watched:
            self._watched = {key: watching.watch(self._capture, *key)}
        return self._watched[key]

    def _task(self) -> Task:
        if self._capture.task is None:
            raise Unavailable(
                f"Predictions aren't available for {type(self._capture.hf).__name__} yet: "
                "only next-token and fill-mask heads are shown. Its other views don't depend on that."
            )
        return self._capture.task

    def _positions(self, position: int | None) -> list[int]:
        if position is None:
            return list(range(len(self.id.ids)))
        check_index("position", position, len(self.id.ids), "This text")
        return [position]

    def _predicted_positions(self) -> list[int]:
        if self._capture.task == "next-token":
            return [len(self.id.ids) - 1]
        mask_id = self._reader.tokenizer.mask_token_id
        masks = [at for at, id in enumerate(self.id.ids) if id == mask_id]
        if not masks:
            subject = "The part of the text that fits" if len(self.id.ids) == self._reader.limit else "The text"
            raise ExplorerError(f"{subject} has no mask to fill. Write {self._mask} in it, or give a position.")
        return masks

    def _written(self, position: int) -> int | None:
        """The id that the text has in the place that this position predicts."""
        ids = self.id.ids
        if self._capture.task == "next-token":
            return ids[position + 1] if position + 1 < len(ids) else None
        return None if ids[position] == self._reader.tokenizer.mask_token_id else ids[position]

    def _notes_on(self, values: Tensor) -> tuple[str, ...]:
        return self._notes if values.isfinite().all() else (*self._notes, _NOT_FINITE)

    @property
    def _mask(self) -> str:
        return str(self._reader.tokenizer.mask_token or "a mask token")

    @cached_property
    def _loss(self) -> float | None:
        defined = self._capture.task == "next-token" and len(self.id.ids) > 1
        return predict.next_token_loss(self._capture, self.id.ids) if defined else None

    @cached_property
    def _texts(self) -> list[str]:
        texts = {id: self._reader.text(id) for id in set(self.id.ids)}
        return [texts[id] for id in self.id.ids]

    @cached_property
    def _labels(self) -> list[str]:
        return self._reader.labels(self.id.ids)

    @cached_property
    def _embedding_stages(self) -> list[tuple[str, str, Tensor]]:
        return embedding.stages(self._capture)
