"""One pass of a text through a model, and the questions that it answers."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import get_args

import torch
from torch import Tensor
from transformers import PreTrainedModel

from explorer.analyses.attention.compute.answers import Answers
from explorer.analyses.attention.results import Arithmetic, Attention
from explorer.analyses.causes.compute.answers import causes
from explorer.analyses.causes.results import Aim, Causes
from explorer.analyses.lens.question import Lens, LensGrid
from explorer.analyses.predict.compute.endings import rank_endings
from explorer.analyses.tokens.compute import embedding
from explorer.errors import ExplorerError, Unavailable, check_index
from explorer.inputs.tokenizer import Reader
from explorer.models.inspection import module_at
from explorer.models.seeding import SEED
from explorer.records.base import Array
from explorer.records.embedding import Embedding, Neighbour, Similarity
from explorer.records.generation import Generation
from explorer.records.heads import Heads
from explorer.records.inputs import (
    Choice,
    HeadId,
    Method,
    MetricName,
    Parts,
    Prompt,
    RunId,
    Sampling,
    baseline_of,
    sampling_of,
)
from explorer.records.inspection import Activity, FirstNonFinite
from explorer.records.prediction import Prediction
from explorer.records.scores import Endings, Scores
from explorer.records.sites import Kind
from explorer.records.state import NEW_TOKENS
from explorer.records.tasks import TEXT_LABELS, Task
from explorer.runtime import decoding, prefix, watching
from explorer.runtime.attention.stack import Stack
from explorer.runtime.capture import Capture
from explorer.runtime.finite import notes_on
from explorer.runtime.generation.generator import Generator
from explorer.runtime.jobs import Job, finished
from explorer.runtime.locations import placed_edits
from explorer.runtime.memory_estimate import check_room
from explorer.runtime.model_inputs import check_runnable
from explorer.runtime.numerics import with_default_numerics
from explorer.runtime.outputs.answers import Outputs, Tracked
from explorer.runtime.outputs.readout import Readout, no_head
from explorer.runtime.outputs.rounding import Rounding
from explorer.runtime.outputs.scoring import check_writes
from explorer.runtime.padding import without_padding
from explorer.runtime.positions import Positions

_UNITS = 8


@with_default_numerics
class Run:
    def __init__(
        self,
        hf: PreTrainedModel,
        reader: Reader,
        task: Task | None,
        id: RunId,
        notes: tuple[str, ...] = (),
        still_wanted: Callable[[], bool] = lambda: True,
        reuse: "Run | None" = None,
        prompt: Prompt | None = None,
    ) -> None:
        self.id, self._hf, self._reader, self._notes = id, hf, reader, notes
        self._still_wanted, self._text = still_wanted, Positions(reader, id.ids, id.within_words)
        self._has_decoder, self._prompt = bool(hf.config.is_encoder_decoder), prompt or Prompt()
        if id.target_ids is not None and not self._has_decoder:
            raise ExplorerError(f"{type(hf).__name__} isn't an encoder-decoder, so it takes no decoder text.")
        check_runnable(hf, id)
        check_room(hf, task, id)
        # `self.id` stays what was asked for, and `self.capture.run` is what runs.
        id, padding_notes = without_padding(hf, task, id)
        self._notes += padding_notes
        reused, edits = None, placed_edits(hf, id.edits, id)
        earlier = reuse.capture if reuse and reuse._hf is hf else None
        if earlier and earlier.has_encoded(id):
            reused = earlier.standing_for(id)
        elif earlier and (length := prefix.reusable_length(earlier, id)):
            reused = prefix.extended(earlier, length, id, still_wanted)
        # Writing the decoder's text can take far longer than the encoder does, so that waits until it is asked about.
        self.capture: Capture = reused or Capture(hf, task, id, decoding.first_ids(hf, id), still_wanted, edits=edits)
        self._generator: Generator | None = None
        self._watched: dict[tuple[str, int | None], watching.Watched] = {}
        self._attentions: dict[Kind | None, Answers] = {}
        if self.capture.draws_random_numbers:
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
            capture, queries, notes = self.capture, self._text, self._notes
            if kind in ("decoder", "cross"):
                capture, queries, decoded = self._decoded
                notes += decoded.notes
            keys, special = queries if kind == "decoder" else self._text, self._reader.special
            self._attentions[kind] = Answers(Stack(capture, kind), queries, keys, special, notes)
        return self._attentions[kind]

    def predict(
        self,
        top: int = 10,
        position: int | None = None,
        *,
        track: Tracked = (),
        loss: bool = True,
        sampling: Sampling | None = None,
    ) -> Prediction:
        """The head's likeliest candidates: at `position`, or wherever its task has an answer."""
        output = self._output_at(position)
        prediction = output.predict(position, top, track, self.generator(sampling) if sampling else None)
        return output.with_loss(prediction) if loss else prediction

    def lens(self, position: int | None = None, top: int = 10, *, track: Tracked = ()) -> Lens:
        """What the head makes of the embedding and of each layer's output, at one position."""
        return self._output_at(position).lens(position, top, track)

    def lens_grid(self, start: int = 0, end: int | None = None) -> LensGrid:
        """Each layer's top candidate, for the tokens from `start` to `end`."""
        return finished(self.output.lens_grid(start, len(self.output.readout.text.ids) if end is None else end))

    def score(self, *, track: Tracked = ()) -> Scores:
        """Each token's surprisal, rank and entropy, with the loss and the perplexity."""
        return finished(self.output.scores(track))

    def endings(self, endings: Sequence[str]) -> Endings:
        """Continuations of the text, likeliest first."""
        return finished(self.ranking(endings))

    def generate(
        self,
        max_new_tokens: int = NEW_TOKENS,
        *,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int = 0,
        top: int = 10,
    ) -> Generation:
        """Greedy, unless `temperature`, `top_k` or `top_p` is given. Each step has its `top` candidates."""
        return self.generator(sampling_of(temperature, top_k, top_p, seed)).write(max_new_tokens, top)

    def causes(
        self,
        method: Method | None = None,
        *,
        target: Choice | None = None,
        versus: Choice | None = None,
        baseline: str | None = None,
        position: int | None = None,
        parts: Parts | None = None,
        metric: MetricName | None = None,
    ) -> Causes:
        """What each part does to the `target`, by default the top prediction, or to its lead over `versus`."""
        other = None if baseline is None else baseline_of(self._prompt, baseline)
        return finished(self.finding_causes(method, Aim(position, target, versus, metric), other, parts))

    def logits(self, position: int | None = None) -> Array:
        """(token, class), or (class,) for one `position`. An encoder-decoder's are its decoder's."""
        if not self.capture.has_logits:
            raise no_head(self._hf)
        capture = self._decoded[0]
        if position is not None:
            check_index("position", position, capture.output_length, "This text")
        every = [0] if capture.task in TEXT_LABELS else list(range(capture.output_length))
        logits = capture.logits(every if position is None else [position]).numpy().copy()
        return logits if position is None else logits[0]

    @cached_property
    def output(self) -> Outputs:
        if self.capture.task != "sequence-to-sequence":
            return self._first_output
        capture, text, decoded = self._decoded
        return Outputs(Readout(capture, self._reader, text, decoded.targets, self._notes + decoded.notes))

    def generator(self, sampling: Sampling) -> Generator:
        check_writes(self._first_output.readout, "continued")
        if self._generator is None or self._generator.sampling != sampling:
            self._generator = Generator(self.capture, self._reader, sampling, self._notes)
        return self._generator

    def ranking(self, endings: Sequence[str]) -> Job[Endings]:
        def readout_of(id: RunId) -> Readout:
            return Run(
                self._hf, self._reader, self.capture.task, id, self._notes, self._still_wanted, self
            ).output.readout

        check_writes(self._first_output.readout, "continued")
        return rank_endings(
            self.capture.run, self._reader, endings, self._has_decoder, readout_of, Rounding(self.capture.dtype)
        )

    def finding_causes(
        self, method: Method | None, aim: Aim, baseline: Prompt | None = None, parts: Parts | None = None
    ) -> Job[Causes]:
        return causes(self._output_at(aim.position).readout, method, aim, baseline, parts, self._still_wanted)

    def reusable_for(self, id: RunId) -> int:
        """How many tokens of another run needn't run again."""
        return len(id.ids) if self.capture.has_encoded(id) else prefix.reusable_length(self.capture, id)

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
        self._check_position(position)
        capture, watched = self._watch(module, layer)
        # `position` is in the encoder's text, and a decoder's rows are another text's tokens.
        values = watched.by_token(len(self.id.ids)) if capture is self.capture else None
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
        self._check_position(position)
        id, reader = self.id.ids[position], self._reader
        vectors = embedding.vectors_at(self.capture, self._embedding_stages, position, id)
        nearest = embedding.neighbours(self.capture, id, len(reader.tokenizer), neighbours)
        found = [Neighbour(other, reader.label(other), cosine) for other, cosine in nearest]
        return Embedding(position, id, self._labels[position], vectors, found, notes=self._notes)

    def similarity(self, layer: int, start: int = 0, end: int | None = None) -> Similarity:
        """Cosines between the tokens from `start` to `end`, in a layer's output."""
        self._check_position(start)
        end = len(self.id.ids) if end is None else min(end, len(self.id.ids))
        cosines = embedding.cosines(self.capture, layer, start, end)
        cells = cosines[:, start:end].clone()
        cosines.diagonal(start).fill_(-torch.inf)
        values, others = (part.tolist() for part in cosines.max(dim=1))
        closest = [(at, self._labels[at], value) for at, value in zip(others, values, strict=True) if value >= -1]
        return Similarity(layer, start, self._labels[start:end], cells.numpy(), closest, notes=self._notes_on(cells))

    def first_fault(self) -> FirstNonFinite:
        """The first module whose output holds a NaN or an infinity, if any does."""
        path, layer = watching.first_fault(capture := self._decoded[0]) or (None, None)
        return FirstNonFinite(path, watching.in_own_stack(capture, layer), notes=self._notes)

    def _watch(self, module: str, layer: int | None) -> tuple[Capture, watching.Watched]:
        """The latest is kept, so that moving along the text costs nothing."""
        in_encoder = self._has_decoder and module_at(self._hf, module) in self._hf.get_encoder().modules()
        capture = self.capture if in_encoder else self._decoded[0]
        key = module, watching.layer_of(capture, module, layer)
        if key not in self._watched:
            self._watched = {key: watching.watch(capture, *key)}
        return capture, self._watched[key]

    def _output_at(self, position: int | None) -> Outputs:
        """A decoder's first prediction needn't wait for it to write its whole text."""
        own_text = self.id.target_ids is None and self.id.decoder_ids is None
        return self._first_output if position is None and own_text else self.output

    @cached_property
    def _first_output(self) -> Outputs:
        text = self._text
        if self.capture.task == "sequence-to-sequence":
            text = Positions(self._reader, decoding.first_ids(self._hf, self.id) or (), ())
        return Outputs(Readout(self.capture, self._reader, text, text.ids[1:], self._notes))

    def _check_position(self, position: int) -> None:
        check_index("position", position, len(self.id.ids), "This text")

    def _notes_on(self, values: Tensor) -> tuple[str, ...]:
        return self._notes + notes_on(values)

    @cached_property
    def _decoded(self) -> tuple[Capture, Positions, decoding.Decoded]:
        """The pass that has the decoder's whole text, with that text. Without a decoder, the only one."""
        if not self._has_decoder:
            return self.capture, self._text, decoding.Decoded(self.id.ids, self.id.ids[1:])
        first, wanted = self.capture, self._still_wanted
        decoded = decoding.decoded(first, self._reader.limit, wanted)
        text = Positions(self._reader, decoded.ids, self._reader.within_words(decoded.ids))
        whole = Capture(self._hf, first.task, first.run, decoded.ids, wanted, edits=first.edits, earlier=first)
        return whole, text, decoded

    @property
    def _labels(self) -> list[str]:
        return self._text.tokens.labels

    @cached_property
    def _embedding_stages(self) -> list[tuple[str, str, Tensor]]:
        return embedding.stages(self.capture)
