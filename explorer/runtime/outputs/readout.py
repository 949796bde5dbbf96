"""A run's head: what it chooses among, and its rows at any positions."""

from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor
from transformers import PreTrainedModel

from explorer.compat.caching import cached_property
from explorer.errors import ExplorerError, Unavailable, check_index, checked_position
from explorer.inputs.tokenizer import Tokenizer
from explorer.records.inputs import RunId
from explorer.records.positions import OutputText
from explorer.records.tasks import OVER_VOCABULARY, TOKEN_LABELS, WHOLE_TEXT, WRITING
from explorer.runtime import watching
from explorer.runtime.attention.interface_call import InterfaceCall
from explorer.runtime.cached_prefix import CachedPrefix
from explorer.runtime.capture import Capture
from explorer.runtime.outputs.choices import Row, choices_for
from explorer.runtime.positions import Positions

# Bounds the logits held at once: 256 positions of a 250,000-token vocabulary take 256 MB.
POSITIONS_PER_PASS = 256

SEES_AHEAD = "This model sees the tokens after a position, so only its last position is a real prediction."


class Readout:
    def __init__(
        self,
        capture: Capture,
        tokenizer: Tokenizer,
        text: Positions,
        targets: tuple[int, ...],
        notes: tuple[str, ...],
        hints: tuple[str, ...] = (),
    ) -> None:
        """`targets` are the tokens that come after each of the text's. `hints` are the tokenizer's notes on it."""
        if capture.task is None:
            raise no_head(capture.hf)
        self.capture, self.tokenizer, self.text, self.targets, self.notes = capture, tokenizer, text, targets, notes
        self.task, self._hints = capture.task, hints
        self.choices = choices_for(self.task, capture.hf.config, tokenizer, capture.run)
        self.layers = [layer for layer in capture.layers if layer.in_decoder == capture.layers[-1].in_decoder]

    def output_text(self) -> OutputText:
        return OutputText(self.text.ids, self.text.side())

    def positions(self, position: int | None) -> Sequence[int | None]:
        """The one given, or else those that the task is about. None stands for the whole text."""
        ids, owner = self.text.ids, "The decoder's text" if self.task == "sequence-to-sequence" else "This text"
        if position is not None:
            position = checked_position(position, len(ids), owner)
        if self.task in WHOLE_TEXT:
            return [None]
        if position is not None:
            return [position]
        if self.task in WRITING:
            return [len(ids) - 1 if self.task == "next-token" else 0]
        return masks_in(ids, self.tokenizer, self._hints) if self.task == "fill-mask" else range(len(ids))

    def one_position(self, position: int | None) -> int | None:
        """By default the first mask, or else the last token. In a decoder, the first."""
        return self.positions(position)[-1 if self.task in TOKEN_LABELS else 0]

    def rows(self, positions: Sequence[int | None]) -> Iterator[Row]:
        if self.task in WHOLE_TEXT:
            yield from self.choices.rows(self.whole_logits)
            return
        for start in range(0, len(positions), POSITIONS_PER_PASS):
            some = [at or 0 for at in positions[start : start + POSITIONS_PER_PASS]]
            yield from self.choices.rows(self.capture.logits(some))

    @cached_property
    def whole_logits(self) -> Tensor:
        capture = self.capture
        return (
            capture.replay(None) if self.task == "question-answering" else capture.logits([capture.output_length - 1])
        )

    def label(self, position: int | None) -> str:
        return "" if position is None else self.text.tokens.labels[position]

    def written(self, position: int | None) -> int | None:
        """The id that the text has in the place that this position predicts."""
        if position is None or self.task not in OVER_VOCABULARY:
            return None
        if self.task in WRITING:
            id = self.targets[position] if position < len(self.targets) else None
        else:
            id = None if self.text.ids[position] == self.tokenizer.hf.mask_token_id else self.text.ids[position]
        return id if id is not None and id < self.capture.vocabulary else None

    def tracked_ids(self, track: Sequence[str | int]) -> tuple[int, ...]:
        track = [track] if isinstance(track, str | int) else list(track)
        if track and self.task not in OVER_VOCABULARY:
            raise ExplorerError(f"Only tokens can be tracked, and {self.task} doesn't choose among tokens.")
        ids = tuple(map(self.tokenizer.single_id, track))
        for id in ids:
            check_index("id", id, self.capture.vocabulary, "This model")
        return ids

    def notes_at(self, position: int | None) -> tuple[str, ...]:
        if self.task == "fill-mask" and self.written(position) is not None:
            mask = _mask(self.tokenizer)
            return (f"This token isn't masked, so the model can see it. Write {mask} to hide it (in the app, m).",)
        if self.task in ("next-sentence", "sentence-order") and self.text.ids.count(self.tokenizer.hf.sep_token_id) < 2:
            return ("This head judges two texts, and there is one. Give another with --pair (in the app, press p).",)
        early = self.task in WRITING and position is not None and position < len(self.text.ids) - 1
        return (SEES_AHEAD,) if early and self.sees_ahead else ()

    def spacing_notes(self, row: Row, ids: Iterable[int]) -> list[str]:
        """For each token that was asked about, if the same word with a space before it is likelier."""
        notes = []
        for id in ids if self.task in OVER_VOCABULARY else ():
            spaced = self.tokenizer.spaced_id(self.tokenizer.label(id))
            if spaced is not None and spaced < len(row.logits) and row.logits[spaced] > row.logits[id]:
                given, meant = self.choices.these(row, [id, spaced])
                notes.append(
                    f"{given.label!r} has rank {given.rank:,} here. You probably mean {meant.label!r}, "
                    f"with its space: id {meant.id}, rank {meant.rank:,}."
                )
        return notes

    def notes_on(self, logits: Tensor) -> tuple[str, ...]:
        """Minus infinity is how some heads rule a token out."""
        return () if not logits.numel() or logits.max().isfinite() else (self._non_finite,)

    @cached_property
    def sees_ahead(self) -> bool:
        """Tried on three tokens, unless the calls show that it can't. Some classes for next tokens aren't causal."""
        capture, ids = self.capture, self.text.ids
        if isinstance(capture, CachedPrefix):
            return False
        calls = [call for layer in self.layers for call in layer.calls]
        flagged = calls and all(isinstance(call, InterfaceCall) and call.eager.implicitly_causal for call in calls)
        if self.task != "next-token" or flagged or len(ids) < 2:
            return False
        lasts = ids[-1], ids[-1] - 1 if ids[-1] else 1
        first, second = (Capture(capture.hf, self.task, RunId((*ids[:2], last))).logits([1]) for last in lasts)
        tolerance = max(1e-3, 8 * torch.finfo(capture.dtype).eps) * first.nan_to_num(0, 0, 0).abs().max()
        return bool((first - second).nan_to_num(0, 0, 0).abs().max() > tolerance)

    @cached_property
    def _non_finite(self) -> str:
        return non_finite_note(self.capture)


def masks_in(ids: tuple[int, ...], tokenizer: Tokenizer, notes: tuple[str, ...]) -> list[int]:
    if not (masks := [at for at, id in enumerate(ids) if id == tokenizer.hf.mask_token_id]):
        subject = "The part of the text that fits" if len(ids) == tokenizer.limit else "The text"
        hints = (note for note in notes if "Its mask is" in note)
        raise ExplorerError(
            " ".join(
                (f"{subject} has no mask to fill.", *hints, f"Write {_mask(tokenizer)} in it, or give a position.")
            )
        )
    return masks


def _mask(tokenizer: Tokenizer) -> str:
    return str(tokenizer.hf.mask_token or "a mask token")


def non_finite_note(capture: Capture) -> str:
    path, _ = watching.first_non_finite(capture) or (None, None)
    where = f" The first module to give such a value is {path}." if path else ""
    advice = " Try --dtype float32." if capture.dtype != torch.float32 else ""
    return f"The logits are NaN or infinite.{where}{advice}"


def no_head(hf: PreTrainedModel) -> Unavailable:
    name = type(hf).__name__
    if hf.base_model is hf:
        reason = f"{name} has no head: it gives a vector for each token, as an embedder does, and no prediction."
    elif getattr(hf.config, "attn_type", None) == "bi":
        reason = f"{name} predicts only the tokens that a permutation mask hides, and a plain text has none."
    else:
        reason = f"{name} has a head whose outputs aren't known to stand for tokens or labels."
    return Unavailable(f"{reason} Its other views work.")
