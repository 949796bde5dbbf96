"""One pass of a text through a model, and the questions that it answers."""

from collections.abc import Callable
from functools import cached_property
from itertools import chain
from typing import get_args

import torch
from torch import Tensor
from transformers import PreTrainedModel

from explorer.engine import decoding, embedding, predict, watching
from explorer.engine.attention.answers import Answers
from explorer.engine.attention.stack import Stack
from explorer.engine.attention.texts import Text
from explorer.engine.capture import Capture
from explorer.engine.finite import notes_on
from explorer.engine.inspection import module_at
from explorer.engine.jobs import finished
from explorer.engine.room import check_room
from explorer.engine.seeding import SEED
from explorer.errors import ExplorerError, Unavailable, check_index
from explorer.records.attention import Arithmetic, Attention
from explorer.records.base import Array
from explorer.records.embedding import Embedding, Neighbour, Similarity
from explorer.records.heads import Heads
from explorer.records.inspection import Activity, Fault
from explorer.records.model import Task
from explorer.records.prediction import Distribution, Prediction
from explorer.records.questions import HeadId, Kind, RunId
from explorer.tokenizing.reader import Reader

_UNITS = 8


class Run:
    def __init__(
        self,
        hf: PreTrainedModel,
        reader: Reader,
        id: RunId,
        notes: tuple[str, ...] = (),
        still_wanted: Callable[[], bool] = lambda: True,
    ) -> None:
        self.id, self._hf, self._reader, self._notes = id, hf, reader, notes
        self._still_wanted, self._text = still_wanted, Text(reader, id.ids, id.within_words)
        self._has_decoder = bool(hf.config.is_encoder_decoder)
        if id.target_ids is not None and not self._has_decoder:
            raise ExplorerError(f"{type(hf).__name__} isn't an encoder-decoder, so it takes no decoder text.")
        check_room(hf, id)
        # Writing the decoder's text can take far longer than the encoder does, so that waits until it is asked about.
        self._capture = Capture(hf, id, decoding.first_ids(hf, id), still_wanted)
        self._watched: dict[tuple[str, int | None], watching.Watched] = {}
        self._attentions: dict[Kind | None, Answers] = {}
        if self._capture.draws_random_numbers:
            self._notes += (f"This model draws random numbers as it runs. These results are for seed {SEED}.",)

    @property
    def decoder_ids(self) -> tuple[int, ...] | None:
        """What an encoder-decoder's decoder reads, from its start token on."""
        return self._decoded[1].ids if self._has_decoder else None

    def attention(
        self,
        layer: int,
        head: int | None,
        position: int | None = None,
        *,
        key: int | None = None,
        kind: Kind | None = None,
        words: bool = False,
    ) -> Attention:
        """A head's weights, or with None the layer's mean: all, those from `position`, or those to `key`."""
        return finished(self.attending(kind).weights(HeadId(layer, head, kind, words), position, key))

    def heads(self, position: int | None = None, key: int | None = None, *, kind: Kind | None = None) -> Heads:
        """Every head's scores. With a `key`, also its weight from `position`, by default the last token, to that."""
        attending = self.attending(kind)
        link = None if key is None else (attending.last_query if position is None else position, key)
        return finished(attending.heads(link))

    def arithmetic(
        self, layer: int, head: int, position: int, key: int | None = None, *, kind: Kind | None = None
    ) -> Arithmetic:
        """Each step from one query to its output, with the vectors of `key`: by default, the strongest."""
        return self.attending(kind).arithmetic(layer, head, position, key)

    def attending(self, kind: Kind | None) -> Answers:
        if kind is not None and kind not in get_args(Kind):
            raise ExplorerError(f"{kind!r} isn't a kind of attention. Choose encoder, decoder or cross.")
        if kind and not self._has_decoder:
            raise ExplorerError(f"{type(self._hf).__name__} isn't an encoder-decoder, so it has no kinds of attention.")
        kind = kind or ("encoder" if self._has_decoder else None)
        if kind not in self._attentions:
            capture, queries, notes = self._decoded if kind in ("decoder", "cross") else (self._capture, self._text, ())
            keys, special = queries if kind == "decoder" else self._text, self._reader.special
            self._attentions[kind] = Answers(Stack(capture, kind), queries, keys, special, self._notes + notes)
        return self._attentions[kind]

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
        """(token, vocabulary), or (vocabulary,) for one `position`. An encoder-decoder's are its decoder's."""
        if not self._capture.has_logits:
            self._task()
        capture = self._decoded[0]
        if position is not None:
            check_index("position", position, capture.output_length, "This text")
        logits = capture.logits(list(range(capture.output_length)) if position is None else [position]).numpy().copy()
        return logits if position is None else logits[0]

    def activation(self, module: str, layer: int | None = None) -> Array:
        """A module's first output, without the batch axis. `layer` chooses among the runs of a shared block."""
        output = self._watch(module, layer)[1].output
        if output is None:
            raise Unavailable(f"{module} gave no tensor in this run: the model doesn't call it.")
        output = output.float() if output.dtype == torch.bfloat16 else output
        values: Array = (output.squeeze(0) if output.ndim > 1 else output).numpy().copy()
        return values

    def activity(self, module: str, position: int, layer: int | None = None) -> Activity:
        """A module's shapes, its output's norm at each token, and its largest units at `position`."""
        self._positions(position)
        capture, watched = self._watch(module, layer)
        # `position` is in the encoder's text, and a decoder's rows are another text's tokens.
        values = watched.by_token(len(self.id.ids)) if capture is self._capture else None
        norms, units, notes = None, [], self._notes
        if values is not None:
            at_position = values[position].float()
            largest = at_position.abs().topk(min(_UNITS, len(at_position))).indices.tolist()
            units = [(index, float(at_position[index])) for index in largest]
            lengths = torch.linalg.vector_norm(values, dim=1, dtype=torch.promote_types(values.dtype, torch.float32))
            norms, notes = lengths.numpy(), self._notes_on(lengths)
        shapes = watched.input_shapes, watched.output_shapes
        layer = watching.in_own_stack(capture, watched.layer)
        return Activity(module, layer, watched.calls, *shapes, position, norms, units, notes=notes)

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
        path, layer = watching.first_fault(capture := self._decoded[0]) or (None, None)
        return Fault(path, watching.in_own_stack(capture, layer), notes=self._notes)

    def _watch(self, module: str, layer: int | None) -> tuple[Capture, watching.Watched]:
        """The latest is kept, so that moving along the text costs nothing."""
        in_encoder = self._has_decoder and module_at(self._hf, module) in self._hf.get_encoder().modules()
        capture = self._capture if in_encoder else self._decoded[0]
        key = module, watching.layer_of(capture, module, layer)
        if key not in self._watched:
            self._watched = {key: watching.watch(capture, *key)}
        return capture, self._watched[key]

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
        return self._notes + notes_on(values)

    @property
    def _mask(self) -> str:
        return str(self._reader.tokenizer.mask_token or "a mask token")

    @cached_property
    def _loss(self) -> float | None:
        defined = self._capture.task == "next-token" and len(self.id.ids) > 1
        return predict.next_token_loss(self._capture, self.id.ids) if defined else None

    @cached_property
    def _decoded(self) -> tuple[Capture, Text, tuple[str, ...]]:
        """The pass that has the decoder's whole text, with that text and its notes. Without a decoder, the only one."""
        if not self._has_decoder:
            return self._capture, self._text, ()
        ids, notes = decoding.decoder_ids(self._hf, self.id, self._reader.limit, self._still_wanted)
        text = Text(self._reader, ids, self._reader.within_words(ids))
        return Capture(self._hf, self.id, ids, self._still_wanted), text, notes

    @property
    def _labels(self) -> list[str]:
        return self._text.tokens.labels

    @cached_property
    def _embedding_stages(self) -> list[tuple[str, str, Tensor]]:
        return embedding.stages(self._capture)
