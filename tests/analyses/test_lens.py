"""Each lens is held against one written by hand for that architecture."""

import pytest
import torch

from tests.support.tiny import SENTENCE, load


def gemma2_head(hf, state):
    cap = hf.config.final_logit_softcapping
    return cap * (hf.lm_head(hf.model.norm(state)) / cap).tanh()


def classifier_head(hf, state):
    return hf.classifier(hf.bert.pooler(state))[:, None]


BY_HAND = {
    "gpt2": ("gpt2", {}, lambda hf, state: hf.lm_head(hf.transformer.ln_f(state))),
    "a soft cap": ("gemma2", {"final_logit_softcapping": 2.0}, gemma2_head),
    "openai-gpt": ("openai-gpt", {}, lambda hf, state: hf.lm_head(state)),
    "a masked model": ("bert", {}, lambda hf, state: hf.cls(state)),
    "a shared block": ("albert", {}, lambda hf, state: hf.predictions(state)),
    "a decoder": ("t5", {}, lambda hf, state: hf.lm_head(hf.decoder.final_layer_norm(state) * hf.model_dim**-0.5)),
    "a classifier": ("bert", {"head": "BertForSequenceClassification", "num_labels": 5}, classifier_head),
    "a discriminator": (
        "discriminator",
        {},
        lambda hf, state: torch.stack([state[..., 0] * 0, hf.discriminator_predictions(state)], -1),
    ),
}


@pytest.mark.parametrize(("family", "changes", "head"), BY_HAND.values(), ids=BY_HAND)
def test_every_row_is_the_models_own_head_on_that_layer(family, changes, head):
    model = load(family, **changes)
    run = model.run(SENTENCE, decoder_text="Hello, my dog is cute" if family == "t5" else None)
    decoder = {"decoder_input_ids": torch.tensor([run.decoder_ids])} if family == "t5" else {}
    with torch.no_grad():
        output = model.hf(torch.tensor([run.id.ids]), output_hidden_states=True, **decoder)
        states = output.decoder_hidden_states if decoder else output.hidden_states
        # The last of the hidden states has been normalised already, in some models.
        expected = torch.cat([head(model.hf, state) for state in states[:-1]]).softmax(-1)  # (row, token, class)
    lens = run.lens(3, top=2)
    at = lens.position or 0
    assert [layer.layer for layer in lens.layers] == [None, *range(len(states) - 1)]
    assert lens.layers[-1].candidates == run.predict(2, 3).positions[0].candidates
    for layer, row in zip(lens.layers, expected[:, at], strict=False):
        assert [c.id for c in layer.candidates] == row.topk(2).indices.tolist()
        assert [c.probability for c in layer.candidates] == pytest.approx(row.topk(2).values.tolist(), abs=1e-5)
        assert layer.entropy == pytest.approx(float(torch.special.entr(row).sum()), abs=1e-4)
    grid = [[cell.probability for cell in row] for row in run.lens_grid().cells[:-1]]
    torch.testing.assert_close(torch.tensor(grid), expected.amax(-1), atol=1e-5, rtol=0)


def test_a_tracked_tokens_curves_and_the_divergence():
    model = load("gpt2")
    lens = model.run(SENTENCE).lens(track=[" John"])
    with torch.no_grad():
        output = model.hf(**model.tokenizer(SENTENCE, return_tensors="pt"), output_hidden_states=True)
        early = model.hf.lm_head(model.hf.transformer.ln_f(output.hidden_states[1]))[0, -1].softmax(-1)
    john, final = lens.curves[0], output.logits[0, -1].softmax(-1)
    assert (john.text, john.rank[1]) == (" John", int((early > early[john.id]).sum()) + 1)
    assert john.probability[1] == pytest.approx(float(early[john.id]), abs=1e-6)
    assert lens.layers[1].divergence == pytest.approx(float((final * (final / early).log()).sum()), abs=1e-4)
    assert lens.layers[-1].divergence == 0


def test_only_the_visible_tokens_meet_the_vocabulary_and_no_block_runs():
    model, rows, blocks = load("gpt2"), [], []
    run = model.run(SENTENCE)
    run.lens_grid(0, 1)
    model.hf.lm_head.register_forward_hook(lambda _, __, logits: rows.append(logits.shape[1]))
    model.hf.transformer.h[0].mlp.register_forward_hook(lambda *_: blocks.append(1))
    run.lens_grid(4, 7)
    assert (rows, blocks) == ([4 * 3], [])
