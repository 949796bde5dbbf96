"""What single model types need beyond the general rules for shrinking a config and drawing weights."""

WINDOW = 6

ALTERNATING = ["sliding_attention", "full_attention"] * 2
HYBRID = ["linear_attention", "full_attention"] * 2
MAMBA = {"mamba_n_heads": 4, "mamba_d_head": 32}
DEBERTA = {"relative_attention": True, "pos_att_type": ["c2p", "p2c"], "max_relative_positions": 16}
SHARED_KEYS = {"layer_types": ALTERNATING, "num_kv_shared_layers": 2}
GEMMA4 = {**SHARED_KEYS, "global_head_dim": 32}
ZAMBA = {
    "layers_block_type": ["linear_attention", "hybrid"] * 2,
    "attention_hidden_size": 128,
    "attention_head_dim": 32,
}
COMPASS_ROPE = {"rope_type": "default", "rope_theta": 10000.0, "mrope_section": [4, 2, 2]}

# Keyed by a config's model type, so an entry also applies where that config is part of another.
OVERRIDES = {
    "bamba": {**MAMBA, "attn_layer_indices": [1, 3]},
    "big_bird": {"attention_type": "original_full"},
    "bigbird_pegasus": {"attention_type": "original_full"},
    "cohere_compass_text": {"layer_types": ALTERNATING, "rope_parameters": dict.fromkeys(ALTERNATING, COMPASS_ROPE)},
    "dbrx": {"attn_config": {"rope_theta": 10000.0, "clip_qkv": 2.0}},
    "deberta": DEBERTA,
    "deberta-v2": {**DEBERTA, "position_buckets": 8},
    "deepseek_v4": {"compress_rates": {"heavily_compressed_attention": 8}, "index_topk": 3},
    "dory": {
        "num_hidden_layers": 6,
        "layer_types": ["sliding_attention", "mlp", "full_attention", "mlp", "sliding_attention", "mlp"],
        "n_input_layers": 2,
        "n_recurrent_layers": 2,
        "n_output_layers": 2,
    },
    "dots1": {"layer_types": ALTERNATING},
    "dots3_note_text": {
        **dict.fromkeys(["swa_num_attention_heads", "swa_num_key_value_heads"], 2),
        **dict.fromkeys(["swa_q_lora_rank", "swa_kv_lora_rank", "swa_qk_nope_head_dim", "swa_v_head_dim"], 16),
        "swa_head_dim": 24,
    },
    "esm": {"pad_token_id": 1, "mask_token_id": 4, "position_embedding_type": "rotary"},
    "esmc": {"vocab_size": 300},
    "falcon_h1": {**MAMBA, "mamba_d_ssm": 128},
    "gemma3n_text": SHARED_KEYS,
    "gemma4_text": GEMMA4,
    "gemma4_unified_text": GEMMA4,
    "gpt_neo": {"attention_types": [[["global", "local"], 2]]},
    "granitemoehybrid": {**MAMBA, "layer_types": HYBRID},
    "hrm_text": {"num_layers_per_stack": 2, "H_cycles": 1, "L_cycles": 2, "num_hidden_layers": 6},
    "inkling2_loop_text": {
        "n_layers_per_attn_res_block": 1,
        "loop_layer_index_start": 1,
        "loop_layer_index_end": 3,
        "loop_num_passes": 2,
    },
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "kolibri1_1": {
        "layer_types": ["sliding_attention", "indexed_attention"] * 2,
        "index_layers": [1],
        "kv_source_layers": [0, 1, 2, 1],
        "index_num_heads": 2,
    },
    "laguna": {"layer_types": ALTERNATING},
    "lfm2": {"layer_types": ["conv", "full_attention"] * 2, "full_attn_idxs": [1, 3]},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 2},
    "longt5": {"local_radius": WINDOW},
    "mamba2": {"head_dim": 32},
    "mellum": {"layer_types": ALTERNATING},
    "minimax_m3_vl_text": {
        "layer_types": ["full_attention", "indexed_attention"] * 2,
        "index_block_size": 4,
        "index_topk_blocks": 2,
        "index_n_heads": 2,
    },
    "mobilebert": {"normalization_type": "layer_norm"},
    "musicgen_decoder": {"num_codebooks": 1},
    "musicgen_melody_decoder": {"num_codebooks": 1},
    "nemotron_h": {"layers_block_type": ["linear_attention", "full_attention", "moe", "full_attention"]},
    "pegasus_x": {"block_size": WINDOW, "num_global_tokens": 4},
    "perceiver": {"num_latents": 8, "num_self_attends_per_block": 3},
    "qwen4_exp_text": {
        "indexer_n_heads": 2,
        "indexer_kv_heads": 1,
        "indexer_head_dim": 16,
        "indexer_budget": 8,
        "indexer_compress_ratio": 2,
    },
    "reformer": {
        "is_decoder": True,
        "attn_layers": ["local", "lsh"] * 2,
        "attention_head_size": 16,
        "axial_pos_embds_dim": [16, 48],
    },
    "vibevoice_acoustic_tokenizer_encoder": {"num_filters": 4, "downsampling_ratios": [2], "depths": [1, 1]},
    "xmod": {"default_language": "en_XX"},
    "zamba": ZAMBA,
    "zamba2": {**ZAMBA, "hybrid_layer_ids": [1, 3], "mamba_headdim": 16, "num_query_groups": 4},
    "zaya": {"layer_types": ["hybrid_sliding", "hybrid"] * 2},
}

# Factors for the parameters whose names match, where attention would otherwise be one-hot or uniform.
SCORE_GAINS = {
    # These don't divide their scores by the root of the head size.
    **{name: {r"\.q\.weight": 0.25} for name in ("t5", "mt5", "umt5", "longt5", "switch_transformers")},
    **{name: {"q_norm": 0.25} for name in ("gemma3n", "gemma3n_text", "gemma4", "gemma4_text")},
    **{name: {"q_norm": 0.25} for name in ("gemma4_unified", "gemma4_unified_text")},
    "gpt_neo": {"q_proj": 0.25},
    # In these, what all tokens have in common would swamp what tells them apart.
    **{name: {"word_embeddings": 4} for name in ("layoutlm", "megatron-bert", "roc_bert", "tapas", "xlm-roberta-xl")},
    # These amplify their queries or keys.
    "nemotron": {"q_proj": 0.25},
    **{name: {"q_b_proj": 0.5} for name in ("dots3_note", "dots3_note_text", "longcat_flash")},
    "xlnet": {r"rel_attn\.[qkvor]$": 0.5},
    # These compare vectors of a fixed length, and their temperature starts too small.
    "reformer": {"query_key": 5},
    "zaya": {r"\.temp$": 20},
}

NEEDS_ANOTHER_MODEL = "it drafts from another model's hidden states and keys, not from token ids"
NOT_BUILDABLE = {
    "gemma3n": "its vision tower needs timm (`gemma3n_text` is its language model)",
    "gemma4_assistant": NEEDS_ANOTHER_MODEL,
    "gemma4_unified_assistant": NEEDS_ANOTHER_MODEL,
    "voxtral_realtime": "it can't run without audio",
}
