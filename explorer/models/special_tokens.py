"""BOS, EOS and PAD, as each of a checkpoint's parts has them."""

from typing import Any

from transformers import PreTrainedConfig

from explorer.inputs.tokenizer import Tokenizer
from explorer.records.report import SpecialToken

_REPLY = "Certainly"


def compare_special_tokens(
    tokenizer: Tokenizer | None, config: PreTrainedConfig, generation: dict[str, Any]
) -> list[SpecialToken]:
    if tokenizer is None:
        return []
    template = in_chat_template(tokenizer.hf)
    compared = []
    for role in ("bos", "eos", "pad"):
        key = f"{role}_token_id"
        in_config = getattr(config, key, None)
        claims = {
            "tokenizer": getattr(tokenizer.hf, key, None),
            "config": getattr(config.get_text_config(), key, None) if in_config is None else in_config,
            "generation config": generation.get(key),
            "chat template": template.get(role),
        }
        given = {who: id if isinstance(id, list) else ([id] if id is not None else []) for who, id in claims.items()}
        ids = {who: [id for id in some if isinstance(id, int)] for who, some in given.items()}
        named = [set(some) for some in ids.values() if some]
        labels = {id: tokenizer.label(id) for some in named for id in some}
        # A list of stop tokens agrees with any one of its members. What isn't an id agrees with nothing.
        compared.append(
            SpecialToken(role.upper(), ids, labels, ids == given and (not named or bool(set.intersection(*named))))
        )
    return compared


def in_chat_template(tokenizer: Any) -> dict[str, int | None]:
    """The BOS that a conversation starts with, and the special token that ends the assistant's turn."""
    conversation = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": _REPLY}]
    try:
        rendered = tokenizer.apply_chat_template(conversation, tokenize=False)
    except Exception:  # there is no template, or it wants another kind of conversation
        return {}
    after_reply = tokenizer.encode(rendered.rpartition(_REPLY)[2], add_special_tokens=False)
    return {
        "bos": tokenizer.bos_token_id if tokenizer.bos_token and rendered.startswith(tokenizer.bos_token) else None,
        "eos": next((id for id in after_reply if id in tokenizer.added_tokens_decoder), None),
    }
