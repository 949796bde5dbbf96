import pytest
import torch

import explorer
from explorer.records.inputs import Sampling
from tests.support.tiny import SENTENCE, load


def theirs(model, count, text=SENTENCE, seed=0, **options):
    inputs = model.tokenizer(text, return_tensors="pt")
    torch.manual_seed(seed)
    ids = model.hf.generate(**inputs, max_new_tokens=count, **options)[0].tolist()
    return tuple(ids[1:] if model.hf.config.is_encoder_decoder else ids[inputs["input_ids"].shape[1] :])


@pytest.mark.parametrize("family", ["gpt2", "llama", "mistral", "gemma2", "lfm2", "openai-gpt", "bloom", "mamba", "t5"])
def test_greedy_generation_equals_transformers(family):
    model = load(family)
    model.hf.generation_config.repetition_penalty = 3.0  # or a tiny model repeats one token
    generation = model.run(SENTENCE).generate(12)
    assert generation.ids == theirs(model, 12) and len(set(generation.ids)) > 3
    assert generation.rules.applied == {"repetition_penalty": "3.0"}


def test_a_steps_figures_are_those_of_predicting_there():
    model = load("llama")
    generation = model.run(SENTENCE).generate(5, temperature=2, top=3)
    run = model.run(SENTENCE, continuation=generation.ids)
    assert run.id.ids[-5:] == generation.ids
    for at, step in enumerate(generation.steps, start=len(run.id.ids) - 6):
        (there,) = run.predict(3, at, track=[0], loss=False).positions
        assert [c.id for c in step.candidates] == [c.id for c in there.candidates] and step.rank == there.written.rank
        assert (step.probability, step.stop_probability) == pytest.approx(
            (there.written.probability, there.tracked[0].probability), abs=1e-6
        )


@pytest.mark.parametrize(
    "settings", [{"temperature": 0.7}, {"top_k": 5}, {"temperature": 1.5, "top_k": 50, "top_p": 0.6}]
)
def test_sampling_equals_transformers_with_that_seed_and_leaves_the_random_state(settings):
    model = load("gpt2")
    expected, state = theirs(model, 15, seed=7, do_sample=True, **{"top_k": 0} | settings), torch.get_rng_state()
    assert model.run(SENTENCE).generate(15, seed=7, **settings).ids == expected
    assert torch.equal(torch.get_rng_state(), state)


def test_one_token_at_a_time_equals_all_at_once_and_forces_no_end():
    model, sampling, ids = load("gpt2"), Sampling(1.0, seed=3), ()
    expected = model.run(SENTENCE).generate(6, temperature=1, seed=3).ids
    model.hf.generation_config.forced_eos_token_id = 0
    for drawn in range(6):
        ids += model.run(SENTENCE, continuation=ids).recorded.generator(sampling).write(1, 1, drawn).ids
    assert ids == expected
    assert model.run(SENTENCE).generate(3).ids == theirs(model, 3)


def test_the_chart_shows_the_chances_that_generation_draws_with():
    model = load("gpt2")
    model.hf.generation_config.repetition_penalty = 2.0
    inputs = model.tokenizer(SENTENCE, return_tensors="pt")
    options = {"temperature": 0.5, "top_k": 4, "output_scores": True, "return_dict_in_generate": True}
    expected = model.hf.generate(**inputs, max_new_tokens=1, do_sample=True, **options).scores[0][0].softmax(-1)
    candidates = model.run(SENTENCE).predict(400, sampling=Sampling(0.5, 4)).positions[0].candidates
    assert [c.sampled for c in candidates] == pytest.approx(expected[[c.id for c in candidates]].tolist(), abs=1e-5)


def test_it_says_why_it_ended():
    model = load("gpt2")
    run = model.run(SENTENCE)
    assert (run.generate(4).stop_reason, run.generate(200).stop_reason) == ("length", "context")
    assert len(run.id.ids) + len(run.generate(200).ids) == 64
    assert model.run(ids=[5] * 64).generate().steps == []
    model.hf.generation_config.eos_token_id = [0, run.generate(1).ids[0]]
    ended = model.run(SENTENCE).generate(10)
    assert (ended.stop_reason, len(ended.steps)) == ("eos", 1)


def test_an_end_marker_that_the_config_doesnt_stop_at_is_pointed_out():
    model = load("gpt2")
    model.hf.generation_config.update(eos_token_id=1, forced_eos_token_id=0)
    assert "<|endoftext|>, and went on" in model.run(SENTENCE).generate(3).notes[0]


def test_nan_ends_it_and_names_the_module():
    model = load("gpt2")
    model.hf.transformer.wpe.weight.data[16] = torch.nan
    generation = model.run(SENTENCE).generate(10)
    assert (generation.stop_reason, len(generation.steps)) == ("nan", 3)
    assert "transformer.wpe" in generation.notes[0]


def test_a_decoder_goes_on_from_the_text_that_it_is_given():
    model = load("t5")
    whole = model.run(SENTENCE).generate(6, temperature=1)
    run = model.run(SENTENCE, continuation=(*whole.lead, *whole.ids[:3]))
    assert run.decoder_ids == (0, *whole.ids[:3])
    assert run.recorded.generator(Sampling(1.0)).write(3, 1, drawn=3).ids == whole.ids[3:]


def test_reformer_predicts_and_generates_past_one_chunk(capsys):
    model = load("reformer", hash_seed=0, axial_pos_shape=[8, 8])
    expected = theirs(model, 20, "John")
    capsys.readouterr()
    assert model.run("John").generate(20).ids == expected and len(expected) > 4 * model.hf.config.lsh_attn_chunk_length
    assert capsys.readouterr().out == ""
    run = model.run("John", continuation=expected)
    with torch.no_grad():
        last = model.hf(torch.tensor([run.id.ids])).logits[0, -1].softmax(-1)
    assert run.predict().positions[0].candidates[0].probability == pytest.approx(float(last.max()), abs=1e-6)


@pytest.mark.parametrize("bad", [{"max_new_tokens": 0}, {"temperature": -1}, {"top_k": 0}, {"top_p": 1.5}, {"top": 0}])
def test_settings_that_mean_nothing_are_refused(bad):
    with pytest.raises(explorer.ExplorerError, match=str(*bad.values())):
        load("gpt2").run(SENTENCE).generate(**bad)


@pytest.mark.parametrize(
    "setting",
    [
        {"use_cache": False},
        {"guidance_scale": 3.0},
        {"prompt_lookup_num_tokens": 3},
        {"max_time": 1e-9},
        {"penalty_alpha": 0.6, "top_k": 4},
    ],
    ids=str,
)
def test_a_config_that_changes_transformers_loop_changes_no_step(setting):
    model = load("llama")
    expected = model.run(SENTENCE).generate(8, temperature=1)
    model.hf.generation_config.update(**setting)
    generation = model.run(SENTENCE).generate(8, temperature=1)
    assert generation.ids == expected.ids and generation.rules.ignored.keys() == setting.keys() - {"use_cache"}
    assert [step.probability for step in generation.steps] == pytest.approx(
        [step.probability for step in expected.steps], abs=1e-6
    )


@pytest.mark.parametrize(
    "setting", [{"exponential_decay_length_penalty": (2, 1.8)}, {"encoder_repetition_penalty": 3.0}], ids=str
)
def test_rules_that_count_from_the_prompt_do_so_between_steps_too(setting):
    model, ids = load("llama"), ()
    model.hf.generation_config.update(**setting)
    expected = theirs(model, 12)
    for drawn in range(len(expected)):
        ids += model.run(SENTENCE, continuation=ids).recorded.generator(Sampling()).write(1, 1, drawn).ids
    assert ids == expected


def test_a_stop_string_counts_on_the_last_token_too():
    model = load("gpt2")
    steps = model.run(SENTENCE).generate(20, temperature=1).steps
    at, step = next((at, step) for at, step in enumerate(steps) if step.text.isascii() and step.text.isalpha())
    model.hf.generation_config.stop_strings = [step.text]
    for count in (at + 1, 20):
        generation = model.run(SENTENCE).generate(count, temperature=1)
        assert (generation.stop_reason, len(generation.steps)) == ("stop_string", at + 1)
