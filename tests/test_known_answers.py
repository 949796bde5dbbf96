"""Published results of real models."""

import shutil

import numpy as np
import pytest
import torch
from hypothesis import given, settings

import explorer
from tests.support.programs import as_json
from tests.support.steps import ANY_TEXT, assert_steps_end_in_the_real_ids
from tests.support.tiny import SENTENCE

GPT2 = "openai-community/gpt2"
BERT = "google-bert/bert-base-uncased"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ALBERT = "albert/albert-base-v2"
GPT = "openai-community/openai-gpt"


def top(prediction):
    return {candidate.text: candidate.probability for candidate in prediction.positions[0].candidates}


def test_gpt2_gives_the_milk_to_mary(real_model):
    text = "<|endoftext|>After John and Mary went to the store, John gave a bottle of milk to"
    expected = {" Mary": 0.7007, " the": 0.0467, " John": 0.0454}
    assert top(real_model(GPT2).run(text).predict(top=3)) == pytest.approx(expected, abs=1e-3)
    printed = as_json("predict", GPT2, text, "--top", 3)["positions"][0]["candidates"]
    assert {candidate["text"]: candidate["probability"] for candidate in printed} == pytest.approx(expected, abs=1e-3)


def test_gpt2_prefers_mary_to_john_by_the_published_margin(real_model):
    model = real_model(GPT2)
    logits = model.run(f"<|endoftext|>{SENTENCE}").logits()[-1]
    mary, john = model.tokenizer(" Mary John")["input_ids"]
    assert logits[mary] - logits[john] == pytest.approx(3.337, abs=1e-2)


def test_gpt2_loss(real_model):
    assert real_model(GPT2).run("<|endoftext|>Hello world!").predict().loss == pytest.approx(5.3319, abs=1e-3)


def test_head_9_9_looks_at_mary_as_the_opening_hint_says(real_model):
    row = real_model(GPT2).run(SENTENCE).attention(9, 9, position=13)
    assert row.keys[row.weights[0].argmax()] == " Mary"


def test_gpt2s_heads_have_their_published_roles():
    heads = as_json("heads", GPT2, "--repeated")["heads"]

    def best(score):
        return [f"{head['layer']}.{head['head']}" for head in sorted(heads, key=lambda head: -head[score])]

    assert set(best("induction")[:5]) == {"5.1", "5.5", "6.9", "7.2", "7.10"}
    assert (best("previous_token")[0], best("duplicate_token")[0]) == ("4.11", "3.0")


def test_t5s_decoder_reads_its_own_translation(real_model):
    model = real_model("google-t5/t5-small")
    text = "translate English to German: The house is wonderful."
    run = model.run(text)
    assert model.tokenizer.decode(run.decoder_ids, skip_special_tokens=True) == "Das Haus ist wunderbar."
    assert model.run(text, decoder_text="Das Haus ist wunderbar.").decoder_ids == run.decoder_ids


def test_gpt2_spells_korean_and_emoji_in_bytes(real_model):
    tokens = real_model(GPT2).tokens("안녕 👋").tokens
    assert [token.id for token in tokens] == [168, 243, 230, 167, 227, 243, 50169, 233]
    assert [token.label for token in tokens[:3]] == ["‹안:EC›", "‹안:95›", "‹안:88›"]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            BERT,
            "Hello I'm a [MASK] model.",
            {"fashion": 0.1073, "role": 0.0877, "new": 0.0534, "super": 0.0467, "fine": 0.0271},
        ),
        ("google-bert/bert-base-multilingual-cased", "대한민국의 수도는 [MASK]이다.", {"서울": 0.1256}),
        (ALBERT, "Hello I'm a [MASK] model.", {"modeling": 0.0582, "modelling": 0.0375}),
        (GPT, "Hello, my dog is cute", {".": 0.4548}),
    ],
)
def test_top_candidates(real_model, name, text, expected):
    assert top(real_model(name).run(text).predict(top=len(expected))) == pytest.approx(expected, abs=1e-3)


def test_openai_gpt_ids_and_loss(real_model):
    run = real_model(GPT).run("Hello, my dog is cute")
    assert run.id.ids == (3570, 240, 547, 2585, 544, 4957)
    assert run.predict().loss == pytest.approx(4.550, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        (GPT2, 124_439_808),
        (BERT, 109_514_298),
        (SMOL, 134_515_008),
        (ALBERT, 11_251_680),
        (GPT, 116_534_784),
        ("google-t5/t5-small", 60_506_624),
    ],
)
def test_parameter_counts(real_model, name, parameters):
    assert real_model(name).tree().parameters == parameters


@pytest.mark.parametrize("name", [GPT2, BERT, SMOL, ALBERT, GPT])
def test_every_head_equals_transformers_eager_weights(real_model, name):
    model = real_model(name)
    text = f"{SENTENCE} her. The capital of France is Paris, and 2 + 2 = 4."
    run = model.run(text)
    model.hf.set_attn_implementation("eager")
    with torch.no_grad():
        expected = model.hf(**model.tokenizer(text, return_tensors="pt"), output_attentions=True).attentions
    assert len(expected) == model.hf.config.num_hidden_layers
    for layer, heads in enumerate(expected):
        for head, weights in enumerate(heads[0]):
            np.testing.assert_allclose(run.attention(layer, head).weights, weights, rtol=0, atol=1e-5)


def test_alberts_tree_counts_as_loading_does_and_its_warning_is_shown(real_model):
    model = real_model(ALBERT)
    assert as_json("tree", ALBERT)["parameters"] == 11_251_680
    assert model.tree().repeated == {"albert.encoder.albert_layer_groups.0": 12}
    (warning,) = model.report.warnings
    assert "predictions.bias" in warning
    assert warning in model.run("[MASK]").predict().notes[0]


def test_bert_stores_a_pooler_and_a_next_sentence_head_that_it_doesnt_use(real_model):
    unused = {name.rpartition(".")[0] for name in real_model(BERT).report.unused}
    assert unused == {"bert.pooler.dense", "cls.seq_relationship"}


def test_smollm2s_parts_agree_on_the_end_of_a_turn(real_model):
    eos = real_model(SMOL).report.special_tokens[1]
    assert (eos.agreed, eos.labels, eos.ids["chat template"]) == (True, {2: "<|im_end|>"}, [2])


@pytest.mark.parametrize("name", [GPT2, BERT, SMOL, ALBERT, GPT, "google-t5/t5-small"])
@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(text=ANY_TEXT)
def test_a_published_tokenizers_steps_end_in_its_ids(real_tokenizer, name, text):
    assert_steps_end_in_the_real_ids(real_tokenizer(name), text)


@pytest.mark.parametrize(
    ("name", "text", "count", "expected"),
    [
        (GPT2, "Hello, my dog is cute", 12, ". I'm not sure if she's a puppy or not"),
        ("google-t5/t5-small", "translate English to German: The house is wonderful.", 40, "Das Haus ist wunderbar."),
    ],
)
def test_greedy_generations(real_model, name, text, count, expected):
    assert real_model(name).run(text).generate(count).text == expected
    assert as_json("generate", name, text, "--max-new-tokens", count)["text"] == expected


def test_a_chat_model_ends_its_turn_as_transformers_has_it(real_model):
    model = real_model(SMOL)
    run = model.run("What is the capital of France?", chat=True)
    generation = run.generate()
    expected = model.hf.generate(torch.tensor([run.id.ids]), max_new_tokens=100)[0, len(run.id.ids) :].tolist()
    assert (list(generation.ids), generation.stop_reason, generation.labels[-1]) == (expected, "eos", "<|im_end|>")


def test_bert_knows_which_sentence_follows(real_model):
    assert real_model(BERT).tasks == ("fill-mask", "next-sentence")
    first, follows = "The man went to the store.", "He bought a gallon of milk."
    assert top(explorer.load(BERT, task="next-sentence").run(first, pair=follows).predict())["follows"] > 0.999
    printed = as_json("predict", BERT, first, "--pair", "Penguins are flightless birds.", "--task", "next-sentence")
    best = printed["positions"][0]["candidates"][0]
    assert best["text"] == "doesn't follow" and best["probability"] > 0.999


def test_a_sentiment_and_its_lens(real_model):
    name, text = "distilbert/distilbert-base-uncased-finetuned-sst-2-english", "Hello, my dog is cute"
    assert top(real_model(name).run(text).predict(top=1)) == pytest.approx({"POSITIVE": 0.9998}, abs=1e-4)
    lens = as_json("lens", name, text)
    assert (lens["position"], len(lens["layers"])) == (None, 7)
    assert lens["layers"][-1]["candidates"][0]["probability"] == pytest.approx(0.9998, abs=1e-4)


def test_named_entities(real_model):
    tokens = real_model("dslim/bert-base-NER").run("My name is Wolfgang and I live in Berlin").predict().positions
    labels = {token.label: token.candidates[0].text for token in tokens if token.candidates[0].text != "O"}
    assert labels == {"Wolfgang": "B-PER", "Berlin": "B-LOC"}


def test_gpt2s_name_movers_have_their_published_direct_effects(real_model):
    record = real_model(GPT2).run(f"<|endoftext|>{SENTENCE}").causes("direct", target=" Mary", versus=" John")
    heads = {(effect.layer, effect.head): effect.value for effect in record.effects if effect.part == "head"}
    assert [heads[9, 9], heads[9, 6], heads[10, 7]] == pytest.approx([1.984, 1.625, -1.399], abs=1e-2)
    assert sum(effect.value for effect in record.effects) == pytest.approx(3.337, abs=1e-2)


def test_gpt2s_default_direct_effects_are_of_the_centred_logit(real_model):
    record = real_model(GPT2).run(SENTENCE).causes("direct")
    heads = sorted((effect for effect in record.effects if effect.part == "head"), key=lambda one: -abs(one.value))
    assert [(head.layer, head.head) for head in heads[:3]] == [(9, 9), (10, 7), (9, 6)]
    assert [head.value for head in heads[:3]] == pytest.approx([2.213, -1.817, 1.799], abs=1e-2)
    assert [record.metric, sum(effect.value for effect in record.effects)] == pytest.approx([17.598] * 2, abs=1e-3)


def test_an_ablation_that_leaves_the_answer_alone_has_a_small_effect(real_model):
    record = real_model(GPT2).run(SENTENCE).causes("ablation")
    head = next(effect for effect in record.effects if (effect.layer, effect.head) == (11, 8))
    assert (record.metric, head.value) == pytest.approx((-0.574, 0.008), abs=2e-3)
    assert (record.probability, head.probability) == pytest.approx((0.563, 0.568), abs=1e-3)


def test_a_word_without_its_space_is_pointed_out(real_model):
    run = real_model(GPT2).run("The Eiffel Tower is in the city of")
    for record in (run.causes("direct", target="Paris"), run.predict(track=["Paris"]), run.lens(track=["Paris"])):
        assert "You probably mean ' Paris'" in " ".join(record.notes)
    assert run.causes("direct", target=" Paris").notes == ()


def test_smollm2s_ablations_in_bfloat16_arent_mostly_rounding(real_model, monkeypatch):
    monkeypatch.setattr("explorer.runtime.mixed_precision.SMALL_PARAMETERS", 0)  # as a large model is run
    exact = real_model(SMOL)
    records = [
        model.run("When John and Mary left, John called").causes("ablation", target=" Mary", versus=" John")
        for model in (exact, explorer.load(SMOL, dtype="bfloat16"))
    ]
    expected, values = (np.array([one.value for one in record.effects if one.part == "head"]) for record in records)
    assert len(set(values)) > 250 and np.median(abs(values - expected)) < min(0.04, 3 * records[1].rounding)


def test_pythias_ablations_in_its_stored_float16_are_float32s(real_model):
    """Its attention scores are so large that half precision gave head 3.5 an effect of +0.51, for +0.03."""
    exact = real_model("EleutherAI/pythia-70m")
    runs = [model.run(SENTENCE) for model in (exact, explorer.load("EleutherAI/pythia-70m", dtype="float16"))]
    theirs, ours = ([effect.value for effect in run.causes("ablation", target=" Mary").effects] for run in runs)
    assert ours == pytest.approx(theirs, abs=0.02)


def test_a_tokenizer_with_only_a_sentencepiece_file_gives_the_same_ids(real_model, tmp_path):
    whole = real_model("google-t5/t5-small")
    for name in ("config.json", "spiece.model", "tokenizer_config.json"):
        shutil.copy(whole.loaded.checkpoint.model.folder / name, tmp_path)
    assert as_json("tokens", tmp_path, SENTENCE)["input_ids"] == whole.tokenizer(SENTENCE)["input_ids"]
