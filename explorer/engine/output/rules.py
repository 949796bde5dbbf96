"""What a checkpoint's generation config does to generation here."""

from typing import Any

from explorer.engine.special_tokens import in_chat_template
from explorer.records.generation import Rules
from explorer.tokenizing.reader import Reader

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
    **dict.fromkeys(("top_k", "min_p", "max_length", "max_new_tokens")),
}


def rules_of(config: Any, reader: Reader) -> Rules:
    def listed(neutral: dict[str, Any]) -> dict[str, str]:
        values = {name: getattr(config, name, None) for name in neutral}
        return {name: str(value) for name, value in values.items() if value is not None and value != neutral[name]}

    ends = config.eos_token_id
    stops = ends if isinstance(ends, list | tuple) else [ends]
    return Rules({id: reader.label(id) for id in stops if isinstance(id, int)}, listed(_APPLIED), listed(_IGNORED))


def unheeded_end(ids: tuple[int, ...], rules: Rules, reader: Reader) -> tuple[str, ...]:
    """The usual reason why a model doesn't stop."""
    ends = {reader.tokenizer.eos_token_id, in_chat_template(reader.tokenizer).get("eos")} - {*rules.stop_tokens}
    return tuple(
        f"The model wrote its end marker {reader.label(id)} at step {ids.index(id)}, and went on: "
        f"id {id} isn't in the generation config's eos_token_id."
        for id in dict.fromkeys(ids)
        if id in ends
    )
