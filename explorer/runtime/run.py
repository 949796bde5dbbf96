"""One input's pass through a model, and the ways into it that the analyses share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, get_args

from msgspec.structs import replace

from explorer.compat.caching import cached_property
from explorer.errors import ExplorerError
from explorer.models.model import LoadedModel
from explorer.models.seeding import SEED
from explorer.records.inputs import Choice, RunId, Sampling
from explorer.records.positions import AttentionShape
from explorer.records.prediction import Prediction
from explorer.records.sites import Kind
from explorer.runtime import decoding, prefix
from explorer.runtime.capture import Capture
from explorer.runtime.generation.generator import TextGenerator
from explorer.runtime.jobs import Job
from explorer.runtime.locations import pinned, placed_edits
from explorer.runtime.memory_estimate import check_room
from explorer.runtime.model_inputs import check_runnable
from explorer.runtime.outputs.readout import Readout
from explorer.runtime.outputs.scoring import check_writes
from explorer.runtime.padding import without_padding
from explorer.runtime.positions import Positions
from explorer.runtime.predictions import Outputs
from explorer.runtime.stack import Stack


class Attending(NamedTuple):
    """One kind of attention, with the positions on both its sides."""

    stack: Stack
    queries: Positions
    keys: Positions
    shape: AttentionShape


class RecordedRun:
    def __init__(
        self,
        model: LoadedModel,
        id: RunId,
        still_wanted: Callable[[], bool] = lambda: True,
        reuse: "RecordedRun | None" = None,
        hints: tuple[str, ...] = (),
    ) -> None:
        """What it begins with in common with `reuse` isn't run again. `hints` are the tokenizer's notes on the text."""
        hf, task = model.hf, model.task
        self.model, self.id, self.tokenizer, self.still_wanted = model, id, model.tokenizer, still_wanted
        self.text, self._hints = Positions(model.tokenizer, id.ids, id.within_words), hints
        self.has_decoder = bool(hf.config.is_encoder_decoder)
        if id.target_ids is not None and not self.has_decoder:
            raise ExplorerError(f"{type(hf).__name__} isn't an encoder-decoder, so it takes no decoder text.")
        check_runnable(hf, id)
        check_room(hf, task, id)
        # `self.id` stays what was asked for, and `self.capture.run` is what runs.
        id, padding_notes = without_padding(hf, task, id)
        id = replace(id, edits=tuple(pinned(edit, id) for edit in id.edits))
        reused, edits = None, placed_edits(hf, id.edits, id)
        earlier = reuse.capture if reuse and reuse.model.hf is hf else None
        self._own_text: decoding.Decoded | None = None
        """What the decoder writes by itself. It is slow to get, and comes back whenever a given text is undone."""
        if reuse and earlier and earlier.has_encoded(id):
            reused, self._own_text = earlier.standing_for(id), reuse._own_text
        elif earlier and (length := prefix.reusable_length(earlier, id)):
            reused = prefix.extended(earlier, length, id, still_wanted)
        # Writing the decoder's text can take far longer than the encoder does, so that waits until it is asked about.
        self.capture: Capture = reused or Capture(hf, task, id, decoding.first_ids(hf, id), still_wanted, edits=edits)
        self.notes = model.notes + padding_notes
        for site in (edit.site for edit in id.edits):
            if not site.in_decoder and (site.position or 0) >= len(id.ids):
                self.notes += (f"The edit of {site} is past the text's end, so it changes only what is generated.",)
        if self.capture.draws_random_numbers:
            self.notes += (f"This model draws random numbers as it runs. These results are for seed {SEED}.",)
        self._generator: TextGenerator | None = None
        self._decoded: tuple[Capture, Positions, decoding.Decoded] | None = None
        self._attending: dict[Kind | None, Attending] = {}

    def reusable_for(self, id: RunId) -> int:
        """How many tokens of another run needn't run again."""
        return len(id.ids) if self.capture.has_encoded(id) else prefix.reusable_length(self.capture, id)

    def positions_of(self, ids: tuple[int, ...]) -> Positions:
        return Positions(self.tokenizer, ids, self.tokenizer.within_words(ids))

    def decoded(self, watch: decoding.Watch = lambda _: None) -> tuple[Capture, Positions, decoding.Decoded]:
        """The pass that has the decoder's whole text, with that text. Without a decoder, the only one."""
        if not self.has_decoder:
            return self.capture, self.text, decoding.Decoded(self.id.ids, self.id.ids[1:])
        if self._decoded is None:
            first, wanted = self.capture, self.still_wanted
            decoded = decoding.given(first.hf, first.run)
            if decoded is None:
                self._own_text = self._own_text or decoding.own_text(first, self.tokenizer.limit, wanted, watch)
                decoded = self._own_text
            whole = Capture(first.hf, first.task, first.run, decoded.ids, wanted, edits=first.edits, earlier=first)
            self._decoded = whole, self.positions_of(decoded.ids), decoded
        return self._decoded

    def attending(self, kind: Kind | None) -> Attending:
        if kind is not None and kind not in get_args(Kind):
            raise ExplorerError(f"{kind!r} isn't a kind of attention. Choose encoder, decoder or cross.")
        if kind and not self.has_decoder:
            name = type(self.model.hf).__name__
            raise ExplorerError(f"{name} isn't an encoder-decoder, so it has no kinds of attention.")
        kind = kind or ("encoder" if self.has_decoder else None)
        if kind not in self._attending:
            capture, queries, notes = self.capture, self.text, self.notes
            default = self.tokenizer.default_position(self.id.ids)
            if kind in ("decoder", "cross"):
                capture, queries, decoded = self.decoded()
                notes, default = notes + decoded.notes, len(decoded.ids) - 1
            stack, keys = Stack(capture, kind), queries if kind == "decoder" else self.text
            shape = AttentionShape(kind, stack.heads, queries.side(), keys.side(), default, notes=notes)
            self._attending[kind] = Attending(stack, queries, keys, shape)
        return self._attending[kind]

    @cached_property
    def outputs(self) -> Outputs:
        if self.capture.task != "sequence-to-sequence":
            return self.first_outputs
        capture, text, decoded = self.decoded()
        return Outputs(Readout(capture, self.tokenizer, text, decoded.targets, self.notes + decoded.notes))

    @cached_property
    def first_outputs(self) -> Outputs:
        """A decoder's first prediction needn't wait for it to write its whole text."""
        text = self.text
        if self.capture.task == "sequence-to-sequence":
            text = Positions(self.tokenizer, decoding.first_ids(self.model.hf, self.id) or (), ())
        return Outputs(Readout(self.capture, self.tokenizer, text, text.ids[1:], self.notes, self._hints))

    def outputs_at(self, position: int | None) -> Outputs:
        writes_its_own = self.id.target_ids is None and self.id.decoder_ids is None
        return self.first_outputs if position is None and writes_its_own else self.outputs

    def predict(
        self, position: int | None, top: int, track: Sequence[Choice], sampling: Sampling | None, loss: bool
    ) -> Job[Prediction]:
        outputs = self.outputs_at(position)
        prediction = outputs.predict(position, top, track, self.generator(sampling) if sampling else None)
        yield (yield from outputs.with_loss(prediction)) if loss else prediction

    def generator(self, sampling: Sampling) -> TextGenerator:
        check_writes(self.first_outputs.readout, "continued")
        if self._generator is None or self._generator.sampling != sampling:
            self._generator = TextGenerator(self.capture, self.tokenizer, sampling, self.notes)
        return self._generator
