import numpy as np
import pytest
import torch

import explorer
from tests.support import tiny
from tests.support.tiny import SENTENCE, load

WITH_HEADS = [family for family in tiny.FAMILIES if family not in ("discriminator", "t5", "reformer")]


@pytest.mark.parametrize("family", WITH_HEADS)
def test_logits_equal_transformers_at_every_position(family):
    run, expected = load(family).run(SENTENCE), tiny.reference(family, SENTENCE).logits[0]
    np.testing.assert_allclose(run.logits(), expected, atol=1e-4)
    candidates = run.predict(top=3, position=4).positions[0].candidates
    best = expected[4].softmax(-1).topk(3)
    assert [candidate.id for candidate in candidates] == best.indices.tolist()
    assert [candidate.probability for candidate in candidates] == pytest.approx(best.values.tolist(), abs=1e-5)


def test_another_position_costs_no_block_and_one_row_of_logits_after_one_check():
    model = load("gpt2")
    run, mlp_calls, head_rows = model.run(SENTENCE), [], []
    model.hf.transformer.h[0].mlp.register_forward_hook(lambda *_: mlp_calls.append(1))
    model.hf.lm_head.register_forward_hook(lambda _, __, logits: head_rows.append(logits.shape[1]))
    run.predict(position=3, loss=False)
    run.predict(position=4, loss=False)
    assert (mlp_calls, head_rows) == ([], [1, 1, 1])


def test_a_model_that_changes_a_blocks_output_in_place_is_run_again():
    model = load("gpt2")
    model.hf.transformer.ln_f.register_forward_pre_hook(lambda _, args: args[0].add_(torch.arange(tiny.WIDTH) / 9))
    with torch.no_grad():
        expected = model.hf(**model.tokenizer(SENTENCE, return_tensors="pt")).logits[0, 3]
    np.testing.assert_allclose(model.run(SENTENCE).logits(3), expected, atol=1e-4)


def test_loss_equals_transformers_on_a_text_of_several_passes():
    model, text = load("gpt2", n_positions=2048), " ".join([SENTENCE] * 90)
    ids = model.tokenizer(text, return_tensors="pt")["input_ids"]
    assert ids.shape[1] * 4 * tiny.WIDTH > 1 << 17  # so the activation is computed in pieces, too
    with torch.no_grad():
        expected = model.hf(ids, labels=ids).loss.item()
    assert model.run(text).predict().loss == pytest.approx(expected, abs=1e-5)


def test_whitespace_left_at_the_end_is_pointed_out():
    model = load("gpt2")
    assert "ends in whitespace" in model.run("John\n").predict().notes[0]
    assert model.run("John").predict().notes == ()


def test_one_token_has_no_loss():
    assert load("gpt2").run("When").predict().loss is None


def test_the_written_token_is_ranked():
    run, logits = load("gpt2").run(SENTENCE), tiny.reference("gpt2", SENTENCE).logits[0, 2]
    written = run.predict(position=2).positions[0].written
    assert written.text == " Mary"
    assert written.rank == logits.argsort(descending=True).tolist().index(written.id) + 1


def test_each_mask_is_filled():
    prediction = load("bert").run("[MASK] went to the [MASK].").predict()
    assert (prediction.task, [at.position for at in prediction.positions]) == ("fill-mask", [1, 5])


def test_a_text_without_a_mask_says_what_to_write():
    run = load("bert").run(SENTENCE)
    with pytest.raises(explorer.ExplorerError, match=r"Write \[MASK\]"):
        run.predict()
    assert "isn't masked" in run.predict(position=2).notes[0]


def test_an_id_past_the_tokenizers_vocabulary_shows_as_an_id():
    candidates = load("bert").run("[MASK]").predict(top=1000).positions[0].candidates
    assert len(candidates) == tiny.VOCABULARY
    assert next(candidate.label for candidate in candidates if candidate.id == 399) == "‹id 399›"


def test_reformer_gives_the_same_answer_each_time_and_says_that_it_is_seeded():
    model = load("reformer")
    first, second = model.run(SENTENCE), model.run(SENTENCE)
    torch.manual_seed(0)
    with torch.no_grad():
        expected = model.hf(torch.tensor([first.id.ids])).logits[0]
    np.testing.assert_allclose(first.logits(), expected, atol=1e-4)
    np.testing.assert_allclose(second.logits(), expected, atol=1e-4)
    assert "seed 0" in first.predict().notes[0]


def test_overflow_is_reported():
    model = load("gpt2")
    model.hf.transformer.h[0].mlp.c_fc.weight.data[0, 0] = float("nan")
    run = model.run(SENTENCE)
    assert "NaN" in run.predict().notes[0] and "transformer.h.0.mlp.c_fc." in run.predict().notes[0]
    assert "NaN" in run.attention(1, 0).notes[0]


def test_a_mask_of_another_models_kind_gets_a_hint():
    with pytest.raises(explorer.ExplorerError, match=r"<mask> is plain text to this model. Its mask is \[MASK\]"):
        load("bert").run("john gave the <mask>").predict()


def test_a_tracked_token_has_its_rank_wherever_that_is():
    model, logits = load("gpt2"), tiny.reference("gpt2", SENTENCE).logits[0, -1]
    (tracked,) = model.run(SENTENCE).predict(top=1, track=[" Mary"]).positions[0].tracked
    assert tracked.rank == logits.argsort(descending=True).tolist().index(tracked.id) + 1
    assert tracked.probability == pytest.approx(float(logits.softmax(-1)[tracked.id]), abs=1e-6)
    with pytest.raises(explorer.ExplorerError, match="isn't one token"):
        model.run(SENTENCE).predict(track=[" Mary went"])


def test_an_encoder_decoder_predicts_its_first_token_without_writing_the_rest(monkeypatch):
    model = load("t5")
    monkeypatch.setattr(model.hf, "generate", None)
    with torch.no_grad():
        inputs = model.tokenizer(SENTENCE, return_tensors="pt")
        expected = model.hf(**inputs, decoder_input_ids=torch.tensor([[0]])).logits[0, 0].softmax(-1)
    (first,) = model.run(SENTENCE).predict().positions
    assert (first.position, first.candidates[0].id) == (0, expected.argmax())
    assert first.candidates[0].probability == pytest.approx(float(expected.max()), abs=1e-6)


def test_equal_logits_share_a_rank_in_the_order_of_their_ids():
    model = load("gpt2", tie_word_embeddings=False)
    best = model.run(SENTENCE).predict().positions[0].candidates[0].id
    model.hf.lm_head.weight.data[[1, 399]] = model.hf.lm_head.weight.data[best].clone()
    (last,) = model.run(SENTENCE).predict(top=4, track=[399]).positions
    assert [(c.id, c.rank) for c in last.candidates[:3]] == [(1, 1), (best, 1), (399, 1)]
    assert (last.candidates[3].rank, last.tracked[0].rank) == (4, 1)
