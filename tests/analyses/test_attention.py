import numpy as np
import pytest
import torch
from transformers import AttentionInterface

import explorer
from explorer.analyses.attention.results import MASKED, HeadId
from explorer.errors import Unavailable
from explorer.runtime.jobs import finished
from tests.support import tiny
from tests.support.tiny import SENTENCE

SERVED = ["gpt2", "bert", "roberta", "albert", "electra", "discriminator", "distilbert"]
SERVED += ["llama", "mistral", "gemma2", "gpt_oss", "diffllama", "openai-gpt", "bloom"]


def run_of(family, text=SENTENCE, **changes):
    return explorer.load(tiny.model(family, **changes), tiny.tokenizer_for(family)).run(text)


@pytest.mark.parametrize("family", SERVED)
def test_weights_equal_transformers_eager_ones(family):
    run, expected = run_of(family), tiny.reference(family, SENTENCE).attentions
    assert len(expected) == 3
    for layer, heads in enumerate(expected):
        for head, weights in enumerate(heads[0]):
            np.testing.assert_allclose(run.attention(layer, head).weights, weights, rtol=0, atol=1e-5)
            np.testing.assert_allclose(run.attention(layer, head, 5).weights, weights[5:6], rtol=0, atol=1e-5)


def test_the_soft_cap_matters_in_the_model_above():
    capped = tiny.reference("gemma2", SENTENCE).attentions[0]
    uncapped = tiny.reference("gemma2", SENTENCE, attn_logit_softcapping=None).attentions[0]
    assert (capped - uncapped).abs().max() > 0.1


def test_a_long_text_is_computed_in_blocks_of_rows():
    text = " ".join([SENTENCE] * 50)
    expected = tiny.reference("llama", text, max_position_embeddings=1024).attentions[2][0, 3]
    assert len(expected) > 600
    weights = run_of("llama", text, max_position_embeddings=1024).attention(2, 3).weights
    np.testing.assert_allclose(weights, expected, rtol=0, atol=1e-5)


def test_the_run_uses_the_fused_kernel(monkeypatch):
    calls, fused = [], torch.nn.functional.scaled_dot_product_attention
    monkeypatch.setattr(
        torch.nn.functional, "scaled_dot_product_attention", lambda *a, **k: calls.append(1) or fused(*a, **k)
    )
    run_of("gpt2")
    assert len(calls) == 3


def test_sliding_window_hides_old_tokens():
    masked = run_of("mistral").attention(0, 0, position=9).masked[0]
    assert np.flatnonzero(~masked).tolist() == [6, 7, 8, 9]


def test_an_encoder_masks_nothing():
    assert not run_of("bert").attention(0, 0).masked.any()


def test_pooling_keeps_the_largest_weight_of_each_cell():
    run = run_of("gpt2")
    full = run.attention(1, 2)
    assert full.weights.shape == (14, 14)
    expected = np.where(full.masked, MASKED, full.weights).reshape(7, 2, 2, 7).max(axis=(1, 3))
    np.testing.assert_allclose(finished(tiny.attention_of(run).map(HeadId(1, 2), (7, 2))).cells, expected, atol=1e-6)


def test_a_hybrid_counts_its_layers_without_attention():
    run = run_of("lfm2")
    (expected,) = [weights for weights in tiny.reference("lfm2", SENTENCE).attentions if weights is not None]
    np.testing.assert_allclose(run.attention(1, 0).weights, expected[0, 0], atol=1e-5)
    with pytest.raises(Unavailable, match=r"Layer 0 has no attention.*layers: 1\."):
        run.attention(0, 0)


def test_a_model_without_attention_says_why():
    with pytest.raises(Unavailable, match="because no layer takes a softmax"):
        run_of("mamba").attention(0, 0)


def test_weights_that_dont_reproduce_the_output_are_not_shown(monkeypatch):
    fused = AttentionInterface._global_mapping["sdpa"]

    def sharper(module, query, *args, **kwargs):
        return fused(module, query * 1.1, *args, **kwargs)

    monkeypatch.setitem(AttentionInterface._global_mapping, "sdpa", sharper)
    with pytest.raises(Unavailable, match="don't reproduce its output"):
        run_of("gpt2").attention(0, 0)


def test_half_precision_stays_close():
    model = explorer.load(tiny.model("llama").to(torch.bfloat16), tiny.byte_level_tokenizer())
    expected = tiny.reference("llama", SENTENCE).attentions[0][0, 1]
    np.testing.assert_allclose(model.run(SENTENCE).attention(0, 1).weights, expected, atol=0.02)


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ((3, 0, None), "no layer 3.*0 to 2"),
        ((-1, 0, None), "no layer -1"),
        ((0, 4, None), "no head 4.*0 to 3"),
        ((0, 0, 14), "no position 14.*0 to 13"),
    ],
)
def test_a_place_out_of_range_names_the_range(place, message):
    with pytest.raises(explorer.ExplorerError, match=message):
        run_of("gpt2").attention(*place)


def test_a_model_that_calls_the_fused_kernel_itself_is_served():
    hf = tiny.model("openai-gpt")
    for block in hf.transformer.h:
        block.attn._attn = lambda q, k, v, *_, **__: [
            torch.nn.functional.scaled_dot_product_attention(q, k.mT, v, is_causal=True)
        ]
    run = explorer.load(hf, tiny.byte_level_tokenizer()).run(SENTENCE)
    expected = tiny.reference("openai-gpt", SENTENCE).attentions[2][0, 1]
    np.testing.assert_allclose(run.attention(2, 1).weights, expected, atol=1e-5)
    assert run.arithmetic(2, 1, 4).steps[1].constant == pytest.approx(8**-0.5)
