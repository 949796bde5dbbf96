"""Shrinks a default config by the names of its settings, keeping every kind of layer."""

import re

from transformers import PreTrainedConfig

from tests.sweep.settings import OVERRIDES, WINDOW

LAYERS = 4
HEADS = 4
VOCABULARY = 300
LAYER_COUNT = r"(conf_)?num_hidden_layers|n_layers?|num_layers|(num_)?(en|de)coder_layers|num_blocks|depth"

# The first pattern that matches a whole name gives the most that the setting may be.
LIMITS = {
    LAYER_COUNT: LAYERS,
    r"hidden_size|d_model|n_embd|(emb_|embed_|embedding_)?dim|(\w+put_)?embedding_size|\w+_embed(_proj)?_dim": 64,
    r".*(intermediate_size|ffn_dim|ffn_hidden_size).*|d_ff|dff|dim_ff|d_inner|n_inner|hidden_dim|mlp_dim": 96,
    r"(.*_)?(attention_heads(_per_layer)?|n_heads?|num_heads)|linear_num_value_heads": HEADS,
    r"lru_width|(true_hidden|intra_bottleneck)_size|d_latents|hidden_size_global|(audio|router)_hidden_size": 64,
    r"linear_num_key_heads|n_groups": 2,
    r"qk_(rope|nope)_head_dim|rotary_dim": 8,
    r".*head_dim|d_kv|d_head|dim_head|kv_channels|query_pre_attn_scalar|.*state_size|mamba_d_state": 16,
    r".*_rank|hc_lowrank|hidden_size_per_layer_input": 16,
    r"(mamba_)?chunk_size": 8,
    r".*vocab_size(_per_layer_input|_base)?|encoder_hash_byte_group_vocab": VOCABULARY,
    r"sliding_window(_size)?|local_attention|attention_chunk_size|(attention_)?window_size|attention_window": WINDOW,
    r"index_topk|indexer_budget": 8,
    r"num_experts_per_tok(en)?|moe_topk|moe_k": 2,
    r".*num_(local_)?experts|n_routed_experts|zero_expert_num": 4,
    r"n_group|num_expert_group|topk_group|first_k_dense_replace": 1,
    r"max_position_embeddings": 4096,
}
# What to put where the default is None: the model needs a value, or would leave a feature unused.
FILLERS = {
    "num_experts": 4,
    "num_local_experts": 4,
    "n_routed_experts": 4,
    "n_shared_experts": 1,
    "num_experts_per_tok": 2,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "vocab_size": VOCABULARY,
    "sliding_window": WINDOW,
    "attn_logit_softcapping": 2.0,
    "decoder_start_token_id": 2,
}


def tiny_settings(config_class):
    """Constructor arguments for a tiny config of this class."""
    settings = _shrink(config_class())
    settings.pop("model_type", None)
    if settings.get("is_encoder_decoder"):
        settings.setdefault("decoder_start_token_id", FILLERS["decoder_start_token_id"])
    return settings


def _shrink(config):
    defaults = config.to_dict()
    depth = next((value for name, value in defaults.items() if re.fullmatch(LAYER_COUNT, name)), None)
    per_layer = {name: value for name, value in defaults.items() if isinstance(value, list) and len(value) == depth}
    settings = {}
    for name, value in defaults.items():
        if isinstance(vars(config).get(name), PreTrainedConfig):
            settings[name] = _shrink(getattr(config, name))
        elif name != "per_layer_config":  # The constructor derives this one for the layers that remain.
            settings[name] = _shrink_value(name, value)
    if per_layer and depth > LAYERS:
        kept = _layers_to_keep(per_layer.values(), depth)
        settings |= {name: [_shrink_value(name, values[layer]) for layer in kept] for name, values in per_layer.items()}
    _keep_features(defaults, settings)
    return _merge(settings, OVERRIDES.get(config.model_type, {}))


def _shrink_value(name, value):
    if value is None:
        return FILLERS.get(name)
    if re.fullmatch(r".*_token_(id|index)|(pad|bos|eos|unk|mask)_index", name):
        return _special_id(name, value)
    if type(value) is int:
        return next((min(value, most) for pattern, most in LIMITS.items() if re.fullmatch(pattern, name)), value)
    return value


def _special_id(name, value):
    """Keeps special ids inside the vocabulary and out of the text, whose ids run from 5 to 250."""
    if isinstance(value, list):
        return [_special_id(name, value[0])]
    if value < 5:
        return value
    # Some models count positions from the padding id, so it stays small.
    return 0 if name.startswith("pad") else 251 + value % (VOCABULARY - 251)


def _layers_to_keep(per_layer_lists, depth):
    """The first layer of each kind, then the earliest of the others."""
    firsts = [values.index(value) for values in per_layer_lists for value in values if isinstance(value, str)]
    return sorted(list(dict.fromkeys([*firsts, *range(depth)]))[:LAYERS])


def _keep_features(defaults, settings):
    """Restores what shrinking each number by itself would break or switch off."""
    for prefix in ("", "swa_"):
        key_heads = defaults.get(f"{prefix}num_key_value_heads")
        if key_heads:
            grouped = key_heads != defaults.get(f"{prefix}num_attention_heads")
            settings[f"{prefix}num_key_value_heads"] = min(key_heads, 2 if grouped else HEADS)
    if "qk_rope_head_dim" in defaults:
        settings.pop("qk_head_dim", None)
        if defaults.get("head_dim") == defaults["qk_rope_head_dim"]:
            settings["head_dim"] = settings["qk_rope_head_dim"]
    if "use_sliding_window" in defaults:
        settings |= {"use_sliding_window": True, "sliding_window": WINDOW}
        if defaults.get("layer_types"):
            settings["layer_types"] = ["full_attention", "sliding_attention"] * (LAYERS // 2)
    if "attn_logit_softcapping" in defaults:
        settings["attn_logit_softcapping"] = FILLERS["attn_logit_softcapping"]
    if "scale_embedding" in defaults:  # Otherwise sinusoidal positions swamp the tokens.
        settings["scale_embedding"] = True
    if "attention_multiplier" in defaults:  # The default of 1 stands in for the root of the head size.
        settings["attention_multiplier"] = 0.3


def _merge(settings, overrides):
    merged = dict(settings)
    for name, value in overrides.items():
        nested = isinstance(value, dict) and isinstance(settings.get(name), dict)
        merged[name] = _merge(settings[name], value) if nested else value
    return merged
