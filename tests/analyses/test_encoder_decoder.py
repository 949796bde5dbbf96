import numpy as np
import pytest
import torch
from transformers import BartConfig, BartForSequenceClassification, T5Model

import explorer
from explorer.runtime import decoding
from tests.support import tiny
from tests.support.tiny import SENTENCE
from tests.sweep.shrinking import tiny_settings

TARGET = "Hello, my dog is cute"


@pytest.fixture
def model():
    return explorer.load(tiny.model("t5"), tiny.byte_level_tokenizer())


def test_each_kind_equals_transformers_with_the_decoders_text_as_labels(model):
    run = model.run(SENTENCE, decoder_text=TARGET)
    inputs = model.tokenizer(SENTENCE, text_target=TARGET, return_tensors="pt")
    with torch.no_grad():
        expected = tiny.model("t5", "eager")(**inputs, output_attentions=True)
    np.testing.assert_allclose(run.logits(), expected.logits[0], atol=1e-4)
    for kind, layers in (("encoder", 3), ("decoder", 2), ("cross", 2)):
        assert len(run.heads(kind=kind).heads) == 4 * layers
        for layer, weights in enumerate(expected[f"{kind}_attentions"]):
            np.testing.assert_allclose(run.attention(layer, 1, kind=kind).weights, weights[0, 1], atol=1e-5)
    assert run.attention(0, 0).kind == "encoder"


def test_texts_of_one_length_dont_mix_up_the_kinds(model):
    run = model.run(SENTENCE, decoder_text=SENTENCE)
    assert run.attention(0, 0, kind="decoder").masked.any() and not run.attention(0, 0, kind="cross").masked.any()
    assert run.activity("decoder.block.1.layer.2", 0).norms is None
    assert run.activity("decoder.block.1.layer.2", 0).layer == 1
    assert len(run.activity("encoder.block.1.layer.1", 0).norms) == len(run.id.ids)


def test_the_decoder_reads_the_greedy_output_which_is_written_only_when_needed(model, monkeypatch):
    monkeypatch.setattr(decoding, "MOST_NEW_TOKENS", 5)
    model.hf.generation_config.update(do_sample=True, num_beams=3, eos_token_id=None)
    greedy = model.hf.generate(
        **model.tokenizer(SENTENCE, return_tensors="pt"), do_sample=False, num_beams=1, max_new_tokens=5
    )
    passes = []
    model.hf.decoder.register_forward_hook(lambda *_: passes.append(1))
    run = model.run(SENTENCE)
    run.attention(0, 0)
    assert len(passes) == 1
    assert list(run.decoder_ids) == greedy[0, :-1].tolist()
    assert "hadn't finished after 5 tokens" in run.attention(0, 0, kind="cross").notes[0]


def test_cross_attention_has_no_scores_that_compare_places(model):
    head = model.run(SENTENCE, decoder_text=TARGET).heads(kind="cross").heads[0]
    assert head.entropy > 0 and (head.distance, head.previous_token, head.induction) == (None, None, None)


def test_a_model_without_a_head_reads_the_text_twice_and_says_so():

    bare = T5Model(tiny.model("t5").config)
    run = explorer.load(bare, tiny.byte_level_tokenizer()).run(SENTENCE)
    assert run.decoder_ids == (0, *run.id.ids[:-1])
    assert "no head" in run.attention(0, 0, kind="decoder").notes[0]


def test_other_models_refuse_a_kind_and_a_decoders_text():
    model = explorer.load(tiny.model("gpt2"), tiny.byte_level_tokenizer())
    with pytest.raises(explorer.ExplorerError, match="isn't an encoder-decoder"):
        model.run(SENTENCE).attention(0, 0, kind="cross")
    with pytest.raises(explorer.ExplorerError, match="takes no decoder text"):
        model.run(SENTENCE, decoder_text=TARGET)


def test_a_classifier_gets_the_decoders_text_that_it_would_make_itself():
    config = BartConfig(**tiny_settings(BartConfig))
    hf, ids = BartForSequenceClassification._from_config(config, attn_implementation="eager").eval(), [0, 9, 8, 7, 2]
    with torch.no_grad():
        expected = hf(torch.tensor([ids]), output_attentions=True).cross_attentions[1][0, 2]
    run = explorer.load(hf, tiny.byte_level_tokenizer()).run(ids=ids)
    np.testing.assert_allclose(run.attention(1, 2, kind="cross").weights, expected, atol=1e-6)


def test_the_encoder_runs_once_for_a_text(model, monkeypatch):
    monkeypatch.setattr(decoding, "MOST_NEW_TOKENS", 5)
    model.run(SENTENCE).causes("direct")  # finds the heads, on a text of its own
    passes = []
    model.hf.encoder.block[0].layer[0].register_forward_hook(lambda *_: passes.append(1))
    run = model.run(SENTENCE)
    run.attention(0, 0, kind="cross"), run.generate(3), run.endings(["a", "b"]), run.causes("direct")
    reused = model.run(SENTENCE, decoder_text=TARGET, reuse=run).logits()
    assert len(passes) == 1
    np.testing.assert_array_equal(reused, model.run(SENTENCE, decoder_text=TARGET).logits())


@pytest.mark.parametrize("change", [{"text": TARGET}, {"ablate": "encoder:0.1"}])
def test_another_text_or_another_head_off_needs_its_own_encoder(model, change):
    options = {"text": SENTENCE, "decoder_text": TARGET} | change
    reused = model.run(**options, reuse=model.run(SENTENCE))
    np.testing.assert_array_equal(reused.logits(), model.run(**options).logits())
