"""Generation. transformers runs its own loop, and we watch each step and draw its token."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from msgspec.structs import replace
from torch import Tensor
from transformers import LogitsProcessorList, StoppingCriteriaList

from explorer.engine import decoding, prefix
from explorer.engine.capture import Capture, agree
from explorer.engine.generating import call_generate
from explorer.engine.output.choices import Row, Vocabulary
from explorer.engine.output.readout import fault_note
from explorer.engine.output.rules import rules_of, unheeded_end
from explorer.engine.output.sampler import Sampler
from explorer.engine.placement import input_device
from explorer.errors import ExplorerError
from explorer.records.generation import GeneratedToken, Generation, StopReason, check_new_tokens
from explorer.records.questions import RunId, Sampling
from explorer.tokenizing.editing import text_after
from explorer.tokenizing.reader import Reader

Watcher = Callable[[Callable[[], Generation]], None]
"""Called after each step, with a way to get what there is so far."""


class _Halt(BaseException):
    """Passes through `generate`, with a stop reason, or with None to start again without the cache."""


class Writer:
    def __init__(
        self, capture: Capture, reader: Reader, run: RunId, sampling: Sampling, notes: tuple[str, ...]
    ) -> None:
        self._capture, self._hf, self._reader, self._run, self._notes = capture, capture.hf, reader, run, notes
        self.sampling, self._choices = sampling, Vocabulary(reader)
        self._rules = rules_of(self._hf.generation_config, reader)
        self._has_decoder = capture.task == "sequence-to-sequence"
        given = decoding.given(self._hf, run) if self._has_decoder else None
        self._lead = given.ids if given else ()

    def stop_probability(self, row: Row) -> float:
        assert row.probabilities is not None
        return sum(float(row.probabilities[id]) for id in self._rules.stop_tokens if 0 <= id < len(row.logits))

    def chances(self, before: tuple[int, ...], logits: Tensor) -> Tensor:
        """With which each token would be drawn after these ids."""
        ids = torch.tensor([before], device=input_device(self._hf))
        return Sampler(self.sampling).chances(self._processors(ids, logits[None].to(ids.device, copy=True)))

    def write(self, count: int, top: int, drawn: int | None = None, watcher: Watcher = lambda _: None) -> Generation:
        """With `drawn`, these are some steps among others: so many came before, and more may follow."""
        check_new_tokens(count)
        used, limit = (len(self._lead) or 1) if self._has_decoder else len(self._run.ids), self._reader.limit
        room = count if limit is None else min(count, limit - used)
        pen = _Pen(self, self._choices, Sampler(self.sampling, drawn or 0), top, room)
        pen.after_step = lambda: watcher(lambda: self._record(pen, None))
        # A config can force an end marker at the limit, which would be wrong where generation is only pausing.
        most = room + (drawn is not None)
        reason = self._steps(pen, most, prefix.cached_for_generation(self._capture, self._run)) if room > 0 else None
        if reason is None and pen.steps and pen.steps[-1].id in self._rules.stop_tokens:
            reason = "eos"
        elif reason is None:
            reason = "stop_string" if len(pen.steps) < room else "length" if room == count else "context"
        return self._record(pen, reason)

    def _steps(self, pen: "_Pen", most: int, cached: int) -> StopReason | None:
        options = self._options | ({"cache": prefix.cache_of(self._capture, cached)} if cached else {})
        pen.expected = self._capture.logits([self._capture.length - 1])[0] if cached else None
        try:
            with self._hf.register_forward_hook(pen.note_logits):
                ids = call_generate(
                    self._hf,
                    self._run,
                    self._lead,
                    most,
                    logits_processor=LogitsProcessorList([pen.choose]),
                    stopping_criteria=StoppingCriteriaList([pen.is_done]),
                    **options,
                )
        except _Halt as halt:
            return "nan" if halt.args else self._steps(pen, most, 0)
        except ExplorerError:
            if cached and not pen.steps:
                return self._steps(pen, most, 0)
            raise
        # On a GPU, transformers can run a step ahead of its check for the end.
        del pen.steps[min(pen.count, ids.shape[1] - len(pen.before)) :]
        return None

    def _record(self, pen: "_Pen", reason: StopReason | None) -> Generation:
        reader, ids, notes = self._reader, tuple(step.id for step in pen.steps), self._notes
        if reason is not None:
            notes += unheeded_end(ids, self._rules, reader)
        if reason == "nan":
            whole = (*pen.before, *ids)
            run, decoder_ids = (self._run, whole) if self._has_decoder else (RunId(whole), None)
            notes += (fault_note(Capture(self._hf, self._capture.task, run, decoder_ids)),)
        text = text_after(reader.tokenizer, list(pen.before), list(ids), skip_special_tokens=True)
        lead = (pen.before or self._lead) if self._has_decoder else ()
        return Generation(
            text, reason, list(pen.steps), reader.labels(ids), self.sampling, self._rules, lead, notes=notes
        )

    @property
    def _options(self) -> dict[str, Any]:
        return {"tokenizer": self._reader.tokenizer} if "stop_strings" in self._rules.applied else {}

    @cached_property
    def _processors(self) -> Any:
        """Those that `generate` builds from the generation config, taken in place of running its loop."""
        if not self._rules.applied.keys() - {"stop_strings"}:
            return LogitsProcessorList()

        def take(_: Any, __: Any, logits_processor: Any, **___: Any) -> Any:
            return logits_processor

        return call_generate(self._hf, self._run, self._lead, 2, custom_generate=take, stop_strings=None)


class _Pen:
    """The hooks of one generation."""

    def __init__(self, writer: Writer, choices: Vocabulary, sampler: Sampler, top: int, count: int) -> None:
        self._writer, self._choices, self._sampler, self._top, self.count = writer, choices, sampler, top, count
        self.steps: list[GeneratedToken] = []
        self.before: tuple[int, ...] = ()
        self.after_step: Callable[[], None] = lambda: None
        self.expected: Tensor | None = None
        """The first logits, as the run has them."""
        self._logits = torch.empty(0)

    def note_logits(self, _: Any, __: Any, output: Any) -> None:
        self._logits = output.logits[0, -1].to("cpu", torch.float32, copy=True)

    def choose(self, ids: Tensor, scores: Tensor) -> Tensor:
        if not self.steps:
            self.before = tuple(ids[0].tolist())
            if self.expected is not None and not agree(self._logits, self.expected, torch.float32):
                raise _Halt
        if not self._logits.max().isfinite():
            raise _Halt("nan")
        (row,) = self._choices.rows(self._logits[None])
        id, chances = self._sampler.draw(scores)
        candidates = self._choices.best(row, self._top)
        chosen = next((candidate for candidate in candidates if candidate.id == id), None) or self._choices.candidate(
            row, id
        )
        if chances is not None:
            candidates = [replace(candidate, sampled=float(chances[candidate.id])) for candidate in candidates]
        stop = self._writer.stop_probability(row)
        self.steps.append(
            GeneratedToken(id, chosen.text, chosen.label, chosen.probability or 0, chosen.rank, stop, candidates)
        )
        return torch.full_like(scores, -torch.inf).index_fill_(1, ids.new_tensor([id]), 0)

    def is_done(self, ids: Tensor, *_: Any, **__: Any) -> Tensor:
        self.after_step()
        return ids.new_full((1,), len(self.steps) >= self.count, dtype=torch.bool)
