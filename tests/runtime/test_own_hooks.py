"""A hook of the user's on a block, as for steering, is part of the model for every analysis."""

import numpy as np
import pytest
import torch

from tests.support.tiny import SENTENCE, WIDTH, load

VECTOR = torch.linspace(-3, 3, WIDTH)


@pytest.fixture
def steered():
    model = load("gpt2")
    model.hf.transformer.h[1].register_forward_hook(lambda _, __, output: output + VECTOR)
    return model


def test_the_lens_and_similarities_read_the_hooked_output(steered):
    run, hf = steered.run(SENTENCE), steered.hf
    stream = torch.tensor(run.activation("transformer.h.1"))
    np.testing.assert_allclose(stream, load("gpt2").run(SENTENCE).activation("transformer.h.1") + VECTOR.numpy())
    with torch.no_grad():
        expected = hf.lm_head(hf.transformer.ln_f(stream[-1])).topk(3)
    (layer,) = (layer for layer in run.lens(top=3).layers if layer.layer == 1)
    assert [one.id for one in layer.candidates] == expected.indices.tolist()
    assert [one.logit for one in layer.candidates] == pytest.approx(expected.values.tolist(), abs=1e-4)
    unit = torch.nn.functional.normalize(stream, dim=-1)
    np.testing.assert_allclose(run.similarity(1).cells, unit @ unit.T, atol=1e-4)


def test_a_hook_on_the_last_block_counts_once():
    model = load("gpt2")
    model.hf.transformer.h[-1].register_forward_hook(lambda _, __, output: output + VECTOR)
    run = model.run(SENTENCE)
    with torch.no_grad():
        expected = model.hf(torch.tensor([run.id.ids])).logits[0]
        first = model.hf.lm_head(model.hf.transformer.ln_f(torch.tensor(run.activation("transformer.h.0"))[-1]))
    np.testing.assert_allclose(run.logits(), expected, atol=1e-4)
    assert run.lens().layers[1].candidates[0].logit == pytest.approx(float(first.max()), abs=1e-4)


def test_an_ablation_equals_a_hooked_run_with_that_head_off(steered):
    record = steered.run(SENTENCE).causes("ablation", target=7, metric="logit")
    effect = next(one for one in record.effects if (one.layer, one.head) == (2, 1))
    assert effect.value == pytest.approx(steered.run(SENTENCE, ablate="2.1").logits()[-1, 7] - record.metric, abs=1e-4)


def one_row_only(_, __, output):
    output = output.clone()
    output[0, -1] += VECTOR
    return output


def in_place(_, args):
    args[0][:, -1] += VECTOR


@pytest.mark.parametrize("hook", [one_row_only, in_place])
def test_hooks_written_for_a_single_text_give_the_effects_of_single_runs(hook):
    model = load("gpt2")
    block = model.hf.transformer.h[2]
    (block.register_forward_pre_hook if hook is in_place else block.register_forward_hook)(hook)
    run = model.run(SENTENCE)
    record = run.causes("ablation", target=7, metric="logit")
    for effect in (one for one in record.effects if one.part == "head"):
        alone = model.run(SENTENCE, ablate=[(effect.layer, effect.head)]).logits(len(run.id.ids) - 1)[7]
        assert effect.value == pytest.approx(alone - record.metric, abs=1e-4)
    np.testing.assert_array_equal(run.similarity(1).cells, load("gpt2").run(SENTENCE).similarity(1).cells)
