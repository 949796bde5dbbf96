"""What single model types need beyond the general rules for shrinking a config and drawing weights."""

WINDOW = 6

ALTERNATING = ["sliding_attention", "full_attention"] * 2
HYBRID = ["linear_attention", "full_attention"] * 2
MAMBA = {"mamba_n_heads": 4, "mamba_d_head": 32}
DEBERTA = {"relative_attention": True, "pos_att_type": ["c2p", "p2c"], "max_relative_positions": 16}
SHARED_KEYS = {"layer_types": ALTERNATING, "num_kv_shared_layers": 2}

# Keyed by a config's model type, so an entry also applies where that config is part of another.
OVERRIDES = {
    "bamba": {**MAMBA, "attn_layer_indices": [1, 3]},
    "big_bird": {"attention_type": "original_full"},
    "bigbird_pegasus": {"attention_type": "original_full"},
    "deberta": DEBERTA,
    "deberta-v2": {**DEBERTA, "position_buckets": 8},
    "falcon_h1": {**MAMBA, "mamba_d_ssm": 128},
    "gemma3n_text": SHARED_KEYS,
    "gemma4_text": SHARED_KEYS,
    "gemma4_unified_text": SHARED_KEYS,
    "gpt_neo": {"attention_types": [[["global", "local"], 2]]},
    "granitemoehybrid": {**MAMBA, "layer_types": HYBRID},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "lfm2": {"layer_types": ["conv", "full_attention"] * 2, "full_attn_idxs": [1, 3]},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 2},
    "mamba2": {"head_dim": 32, "n_groups": 2},
    "reformer": {
        "is_decoder": True,
        "attn_layers": ["local", "lsh"] * 2,
        "attention_head_size": 16,
        "axial_pos_embds_dim": [16, 48],
    },
    "xmod": {"default_language": "en_XX"},
}

# These types don't divide scores by the root of the head size, which would make attention one-hot.
QUERY_WEIGHTS_TO_DAMP = {
    **dict.fromkeys(["t5", "mt5", "umt5", "longt5", "switch_transformers"], r"\.q\.weight"),
    **dict.fromkeys(["gemma3n", "gemma3n_text", "gemma4", "gemma4_text"], r"q_norm"),
    **dict.fromkeys(["gemma4_unified", "gemma4_unified_text"], r"q_norm"),
    "gpt_neo": r"q_proj",
}

NOT_TEXT_MODELS = {}
