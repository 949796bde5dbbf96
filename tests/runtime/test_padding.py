"""A row of a padded batch, held against transformers' pass over the whole batch."""

import numpy as np
import pytest
import torch
from transformers import FNetConfig, FNetForMaskedLM

import explorer
from tests.support import tiny
from tests.support.programs import as_json, refusal
from tests.support.tiny import SENTENCE, load

TEXTS = [SENTENCE, "John gave the bag to"]


def batch_of(model, side, texts=TEXTS):
    rows = [model.tokenizer(text)["input_ids"] for text in texts]
    pad = model.hf.config.pad_token_id or 0

    def padded(values, fill):
        more = [fill] * (max(map(len, rows)) - len(values))
        return more + values if side == "left" else values + more

    masks = [padded([1] * len(row), 0) for row in rows]
    return {"input_ids": torch.tensor([padded(row, pad) for row in rows]), "attention_mask": torch.tensor(masks)}


def real_logits(model, batch, row=1):
    with torch.no_grad():
        return model.hf.eval()(**batch).logits[row][batch["attention_mask"][row].bool()].numpy()


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("family", ["gpt2", "llama", "bert", "albert", "roberta", "bloom"])
def test_a_row_gives_what_the_batch_gave(family, side):
    model = load(family)
    run = model.run(**(batch := batch_of(model, side)), row=1)
    np.testing.assert_allclose(run.logits(), real_logits(model, batch), atol=1e-4)
    notes = " ".join(run.attention(0, 0).notes)
    assert ("counts padding as positions" in notes) == (side == "left" and family in ("gpt2", "bert", "albert"))
    assert "Padding is masked" in notes and "depends on its padding" not in notes


def test_an_encoder_decoders_row_gives_what_the_batch_gave():
    model = load("t5")
    run = model.run(**(batch := batch_of(model, "left")), row=1, decoder_text="to Mary")
    with torch.no_grad():
        expected = model.hf.eval()(**batch, decoder_input_ids=torch.tensor([run.decoder_ids] * 2)).logits[1]
    np.testing.assert_allclose(run.logits(), expected, atol=1e-4)


def test_given_positions_and_a_hole_in_the_mask_are_followed():
    model = load("gpt2")
    batch = batch_of(model, "left")
    batch["attention_mask"][1, -3] = 0
    for more in ({}, {"position_ids": batch["attention_mask"].cumsum(1) * 2}):
        ours = model.run(**batch, **more, row=1).logits()
        np.testing.assert_allclose(ours, real_logits(model, batch | more), atol=1e-4)


def test_every_analysis_keeps_the_rows_positions():
    model = load("gpt2")
    earlier, run = model.run(TEXTS[1]), model.run(**(batch := batch_of(model, "left")), row=1)
    expected = torch.tensor(real_logits(model, batch)[-1]).log_softmax(0)
    (to,) = model.tokenizer(" to")["input_ids"]
    assert run.endings([" to"]).endings[0].tokens[0].probability == pytest.approx(float(expected[to].exp()), rel=1e-3)
    same = run.causes(target=7, baseline=str(list(run.id.ids)))
    assert same.metric == pytest.approx(float(expected[7]), abs=1e-4) == same.baseline_metric
    np.testing.assert_array_equal(model.run(**batch, row=1, reuse=earlier).logits(), run.logits())
    generated = model.hf.generate(**batch, max_new_tokens=3, do_sample=False, pad_token_id=0)[1, -3:]
    assert list(run.generate(3).ids) == generated.tolist()


def test_a_model_that_cant_ignore_padding_says_so():
    hf = FNetForMaskedLM(FNetConfig(vocab_size=400, hidden_size=16, num_hidden_layers=1, intermediate_size=16))
    model = explorer.load(hf, tiny.wordpiece_tokenizer())
    assert "depends on its padding" in " ".join(model.run(**batch_of(model, "right"), row=1).predict(position=1).notes)


def test_pad_ids_at_the_ends_are_masked_unless_a_mask_says_otherwise(folder_of):
    model = load("bert")
    ids = model.tokenizer("John gave [MASK] bag")["input_ids"]
    text = ",".join(map(str, [*ids, *[model.tokenizer.pad_token_id] * 3]))
    alone, padded = (as_json("predict", folder_of("bert"), "--ids", one) for one in (str(ids), text))
    assert padded["positions"] == alone["positions"] and len(padded["notes"]) == 1 and "3 × [PAD]" in padded["notes"][0]
    kept = as_json("predict", folder_of("bert"), "--ids", text, "--mask", "1," * (len(ids) + 3))
    assert kept["positions"] != alone["positions"]
    assert "attention_mask has 2 values" in refusal("predict", folder_of("bert"), "--ids", text, "--mask", "1,1")


def test_an_end_token_is_padding_only_in_a_run_and_the_reading_is_stated():
    model = load("gpt2")
    model.tokenizer.pad_token = model.tokenizer.eos_token
    end = model.tokenizer.eos_token_id
    for ids, read in (([end, 5, 6], [end, 5, 6]), ([end, end, 5, 6, end], [5, 6, end])):
        record = model.tokens(ids=ids)
        assert record.input_ids == read and "One alone is read as text" in " ".join(record.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input_ids": [[5, 6]], "row": 1}, "no row 1"),
        ({"input_ids": [5, 6], "attention_mask": [0, 0]}, "at least one 1"),
        ({"input_ids": [5, 6], "attention_mask": torch.ones(1, 1, 2, 2)}, "one whole number for each token"),
        ({"input_ids": [5, 6], "position_ids": [10**6, 10**6 + 1]}, "embedding table"),
        ({"input_ids": [5, 6, 7, 8], "position_ids": [0, 1, 0, 1]}, "packed sequences"),
        ({"input_ids": [5, 6], "position_ids": [3, 4], "bos": True}, "no place for a BOS"),
        ({"input_ids": [5, 6], "attention_mask": [0.5, 1]}, "one whole number"),
        ({"text": "a", "attention_mask": [1]}, "needs its ids"),
        ({"ids": [[5], [6]], "row": 0, "position_ids": [-1]}, "negative"),
    ],
)
def test_what_isnt_a_batch_is_refused(options, message):
    model = load("gpt2")
    model.tokenizer.bos_token = model.tokenizer.eos_token
    with pytest.raises(explorer.ExplorerError, match=message):
        model.run(**options)
