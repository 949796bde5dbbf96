"""Generation. transformers runs its own loop, and we watch each step and draw its token."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from transformers import LogitsProcessorList, StoppingCriteriaList

from explorer.errors import ExplorerError
from explorer.inputs.editing import text_after
from explorer.inputs.tokenizer import Tokenizer
from explorer.models.devices.memory import input_device
from explorer.records.generation import Generation, StopReason, check_new_tokens
from explorer.records.inputs import RunId, Sampling
from explorer.runtime import decoding, hooks, prefix
from explorer.runtime.cached_prefix import cache_of
from explorer.runtime.capture import Capture
from explorer.runtime.generate_call import call_generate
from explorer.runtime.generation.config import GenerationConfig
from explorer.runtime.generation.recorder import CacheIsWrong, NotFinite, StepRecorder
from explorer.runtime.generation.sampler import Sampler
from explorer.runtime.outputs.choices import Vocabulary, check_top
from explorer.runtime.outputs.readout import non_finite_note
from explorer.runtime.outputs.rounding import Rounding

Watcher = Callable[[Callable[[], Generation]], None]
"""Called after each step, with a way to get what there is so far."""

_HASHES = (
    "This model sorts tokens into buckets anew as it writes, so a step can differ from one pass over the whole text."
)
_RENUMBERED = "Generation counts positions from 0, unlike this run, so a step can differ from the prediction."


class TextGenerator:
    def __init__(self, capture: Capture, tokenizer: Tokenizer, sampling: Sampling, notes: tuple[str, ...]) -> None:
        self._capture, self._hf, self._tokenizer, self._run = capture, capture.hf, tokenizer, capture.run
        self._notes = notes + ((_HASHES,) if "lsh" in getattr(self._hf.config, "attn_layers", ()) else ())
        if capture.run.position_ids:
            self._notes += (_RENUMBERED,)
        self.sampling, self.config = sampling, GenerationConfig(capture, tokenizer)
        self._has_decoder = capture.task == "sequence-to-sequence"
        given = decoding.given(self._hf, self._run) if self._has_decoder else None
        self._lead = given.ids if given else ()

    def chances(self, before: tuple[int, ...], logits: Tensor) -> Tensor:
        """With which each token would be drawn after these ids."""
        ids = torch.tensor([before], device=input_device(self._hf))
        return Sampler(self.sampling).chances(self.config.scores(ids, logits))

    def write(self, count: int, top: int, drawn: int | None = None, watcher: Watcher = lambda _: None) -> Generation:
        """With `drawn`, these are some steps among others: so many came before, and more may follow."""
        check_new_tokens(count)
        used, limit = (len(self._lead) or 1) if self._has_decoder else len(self._run.ids), self._tokenizer.limit
        room, sampler = count if limit is None else min(count, limit - used), Sampler(self.sampling, drawn or 0)
        choices, rounding = Vocabulary(self._tokenizer), Rounding(self._capture.dtype)
        recorder = StepRecorder(self.config, choices, sampler, check_top(top), room, drawn is not None, rounding)
        recorder.after_step = lambda recorder: watcher(lambda: self._record(recorder, None, drawn))
        if room <= 0:
            return self._record(recorder, "context", drawn)
        try:
            self._generate(recorder, prefix.cached_for_generation(self._capture))
        except NotFinite:
            return self._record(recorder, "nan", drawn)
        reason = self.config.reason_to_stop((*recorder.before, *recorder.ids))
        return self._record(recorder, reason or ("length" if room == count else "context"), drawn)

    def _generate(self, recorder: StepRecorder, cached: int) -> None:
        """The first `cached` tokens come from the run, unless the model turns out not to take them so."""
        options: dict[str, Any] = {"cache": cache_of(self._capture, cached)} if cached else {}
        options |= self.config.options
        options["logits_processor"] = LogitsProcessorList([recorder.choose])
        options["stopping_criteria"] = StoppingCriteriaList([recorder.report_step])
        recorder.expected = self._capture.logits([self._capture.length - 1])[0] if cached else None
        try:
            with hooks.watching([("", self._hf)], recorder.note_logits):
                ids = call_generate(self._capture, self._lead, recorder.count, **options)
        except (CacheIsWrong, ExplorerError):
            if recorder.steps or not cached:
                raise
            self._generate(recorder, 0)
        else:
            # On a GPU, transformers can run a step ahead of its check for the end.
            del recorder.steps[ids.shape[1] - len(recorder.before) :]

    def _record(self, recorder: StepRecorder, reason: StopReason | None, drawn: int | None) -> Generation:
        """Its text has the earlier steps' too, since a character can span two steps."""
        tokenizer, ids = self._tokenizer, recorder.ids
        notes = self._notes + self.config.unheeded_end(ids) + recorder.rounding.notes
        if reason == "nan":
            whole = (*recorder.before, *ids)
            run, decoder_ids = (self._run, whole) if self._has_decoder else (RunId(whole), None)
            notes += (
                non_finite_note(Capture(self._hf, self._capture.task, run, decoder_ids, edits=self._capture.edits)),
            )
        before = recorder.before or self._lead or self._run.ids
        start = max(len(before) - (drawn or 0), 0)
        text = text_after(tokenizer.hf, list(before[:start]), [*before[start:], *ids], skip_special_tokens=True)
        lead, rules = (recorder.before or self._lead) if self._has_decoder else (), self.config.rules
        return Generation(
            text, reason, list(recorder.steps), tokenizer.labels(ids), self.sampling, rules, lead, notes=notes
        )
