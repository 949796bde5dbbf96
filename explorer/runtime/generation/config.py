"""What a checkpoint's generation config does to generation here."""

from typing import Any

import torch
from torch import Tensor
from transformers import ForcedEOSTokenLogitsProcessor, LogitsProcessorList, StopStringCriteria

from explorer.compat.caching import cached_property
from explorer.inputs.tokenizer import Tokenizer
from explorer.models.special_tokens import in_chat_template
from explorer.records.generation import Rules, StopReason
from explorer.records.inputs import RunId
from explorer.runtime.capture import Capture
from explorer.runtime.generate_call import OTHER_LOOPS, call_generate
from explorer.runtime.outputs.choices import Row

# Each with the value at which it does nothing.
_APPLIED = {
    "repetition_penalty": 1,
    "encoder_repetition_penalty": 1,
    "no_repeat_ngram_size": 0,
    "encoder_no_repeat_ngram_size": 0,
    "min_length": 0,
    "min_new_tokens": 0,
    **dict.fromkeys(("forced_bos_token_id", "forced_eos_token_id", "exponential_decay_length_penalty", "stop_strings")),
    **dict.fromkeys(("bad_words_ids", "sequence_bias", "suppress_tokens", "begin_suppress_tokens")),
}
_IGNORED = {
    "do_sample": False,
    "num_beams": 1,
    "temperature": 1,
    "top_p": 1,
    "typical_p": 1,
    **dict.fromkeys(("top_k", "min_p", "max_length", "max_new_tokens", *OTHER_LOOPS)),
}


class GenerationConfig:
    def __init__(self, capture: Capture, tokenizer: Tokenizer) -> None:
        self._capture, self._tokenizer = capture, tokenizer
        self._config: Any = capture.hf.generation_config
        ends = self._config.eos_token_id
        stops = {
            id: tokenizer.label(id)
            for id in (ends if isinstance(ends, list | tuple) else [ends])
            if isinstance(id, int)
        }
        self.rules = Rules(stops, self._listed(_APPLIED), self._listed(_IGNORED))
        self.options = {"tokenizer": tokenizer.hf} if "stop_strings" in self.rules.applied else {}
        """What `generate` needs to follow them."""

    def stop_probability(self, row: Row) -> float:
        assert row.probabilities is not None
        return sum(float(row.probabilities[id]) for id in self.rules.stop_tokens if 0 <= id < len(row.logits))

    def reason_to_stop(self, ids: tuple[int, ...]) -> StopReason | None:
        if ids[-1] in self.rules.stop_tokens:
            return "eos"
        strings = self.options and StopStringCriteria(self._tokenizer.hf, self._config.stop_strings)
        return "stop_string" if strings and strings(torch.tensor([ids]), None) else None

    def scores(self, ids: Tensor, logits: Tensor) -> Tensor:
        """(1, vocabulary) after the penalties and forced tokens, as if one generation had run since the prompt."""
        scores: Tensor = self._processors(ids, logits[None].to(ids.device, copy=True))
        return scores

    def unheeded_end(self, ids: tuple[int, ...]) -> tuple[str, ...]:
        """The usual reason why a model doesn't stop."""
        return tuple(
            f"The model wrote its end marker {self._tokenizer.label(id)}, and went on: "
            f"id {id} isn't in the generation config's eos_token_id."
            for id in dict.fromkeys(ids)
            if id in self._end_markers and id not in self.rules.stop_tokens
        )

    def _listed(self, neutral: dict[str, Any]) -> dict[str, str]:
        values = {name: getattr(self._config, name, None) for name in neutral}
        return {name: str(value) for name, value in values.items() if value is not None and value != neutral[name]}

    @cached_property
    def _end_markers(self) -> set[int | None]:
        return {self._tokenizer.hf.eos_token_id, in_chat_template(self._tokenizer.hf).get("eos")}

    @cached_property
    def _processors(self) -> Any:
        """Those that `generate` builds for the prompt, but for the one that forces an end at its limit."""
        if not self.rules.applied.keys() - {"stop_strings"}:
            return LogitsProcessorList()

        def take(_: Any, __: Any, logits_processor: Any, **___: Any) -> Any:
            return LogitsProcessorList(p for p in logits_processor if not isinstance(p, ForcedEOSTokenLogitsProcessor))

        run = self._capture.run
        prompt = RunId(run.ids[: run.reply[0]]) if run.reply and not self._capture.decoder_ids else run
        return call_generate(self._capture, (), 2, prompt, custom_generate=take, stop_strings=None)
