import weakref

import numpy as np
import pytest
import torch

import explorer
from tests.support import tiny

IDS = torch.randint(5, 300, (150,), generator=torch.Generator().manual_seed(0)).tolist()
LONG = {"gpt2": {"n_positions": 256}}


def load(family, **changes):
    """Also a list that gets the length of each pass through the first block's attention."""
    model, lengths = tiny.load(family, **LONG.get(family, {"max_position_embeddings": 256}) | changes), []
    first = next(module for name, module in model.hf.named_modules() if name.endswith(("c_attn", "q_proj")))
    first.register_forward_hook(lambda _, __, output: lengths.append(output.shape[1]))
    return model, lengths


def assert_same(run, fresh):
    np.testing.assert_allclose(run.logits(), fresh.logits(), atol=2e-5)
    for layer in range(3):
        np.testing.assert_allclose(run.attention(layer, 1).weights, fresh.attention(layer, 1).weights, atol=2e-6)


@pytest.mark.parametrize("family", ["gpt2", "llama"])
@pytest.mark.parametrize(
    ("ids", "ran"), [([*IDS[:99], 7], 3), (IDS[:130], 32), (IDS[:80], 2)], ids=["edited", "longer", "shorter"]
)
def test_a_reused_prefix_gives_the_numbers_of_a_fresh_run_and_the_earlier_run_stays_right(family, ids, ran):
    model, lengths = load(family)
    earlier = model.run(ids=IDS[:100])
    run = model.run(ids=ids, reuse=earlier)
    assert lengths == [100, ran]
    assert_same(run, model.run(ids=ids))
    assert_same(earlier, model.run(ids=IDS[:100]))


def test_a_text_can_grow_a_token_at_a_time():
    model, lengths = load("llama")
    run = model.run(ids=IDS[:100])
    first = weakref.ref(run.recorded.capture)
    for length in range(101, 130):
        run = model.run(ids=IDS[:length], reuse=run)
    assert (min(lengths[1:]), max(lengths[1:]), first()) == (3, 15, None)
    fresh = model.run(ids=IDS[:129])
    assert_same(run, fresh)
    np.testing.assert_allclose(run.activation("model.layers.1.mlp"), fresh.activation("model.layers.1.mlp"), atol=1e-5)
    assert run.generate(8).ids == fresh.generate(8).ids


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("mistral", {"sliding_window": 120}),
        (
            "llama",
            {
                "rope_parameters": {
                    "rope_type": "longrope",
                    "rope_theta": 1e4,
                    "factor": 2.0,
                    "original_max_position_embeddings": 120,
                    "short_factor": [1.0] * 4,
                    "long_factor": [3.0] * 4,
                }
            },
        ),
    ],
    ids=["a window that the new text outgrows", "positions that depend on the length"],
)
def test_what_cant_be_reused_runs_again(family, changes):
    model, lengths = load(family, **changes)
    run = model.run(ids=IDS, reuse=model.run(ids=IDS[:100]))
    assert lengths[-1] == len(IDS)
    assert_same(run, model.run(ids=IDS))


def test_changed_weights_and_half_precision_run_again():
    model, lengths = load("llama")
    earlier = model.run(ids=IDS[:100])
    model.hf.model.layers[2].mlp.up_proj.weight.data *= 2
    model.run(ids=IDS, reuse=earlier)
    assert lengths[-1] == len(IDS)
    half = explorer.load(model.hf.bfloat16(), model.tokenizer)
    half.run(ids=IDS, reuse=half.run(ids=IDS[:100]))
    assert lengths[-2:] == [100, len(IDS)]


def test_a_decoder_writes_its_own_text_only_once_for_an_encoders():
    model, steps = tiny.load("t5"), []
    first = model.run(ids=IDS[:9])
    own = first.decoder_ids
    given = model.run(ids=IDS[:9], decoder_text="John", reuse=first)
    assert given.decoder_ids != own
    with model.hf.decoder.register_forward_hook(lambda *_: steps.append(1)):
        assert model.run(ids=IDS[:9], reuse=given).decoder_ids == own
        assert len(steps) == 1 < len(own)
    assert model.run(ids=IDS[9:20], reuse=first).decoder_ids == model.run(ids=IDS[9:20]).decoder_ids
