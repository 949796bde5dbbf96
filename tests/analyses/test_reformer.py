import numpy as np
import pytest
import torch

import explorer
from tests.support import tiny

LENGTH, CHUNK = 300, 32
LONG = {
    "attn_layers": ["local", "lsh", "lsh"],
    "local_attn_chunk_length": CHUNK,
    "lsh_attn_chunk_length": CHUNK,
    "axial_pos_shape": [32, 32],
    "max_position_embeddings": 1024,
    "num_buckets": 8,
}
IDS = np.random.default_rng(0).integers(1, 250, 700).tolist()


def load(**changes):
    return explorer.load(tiny.model("reformer", **LONG | changes), tiny.byte_level_tokenizer())


def by_transformers(hf, layer):
    """One layer's values and output, each (token, head, width), and its buckets."""
    attention, seen = hf.reformer.encoder.layers[layer].attention.self_attention, {}
    with (
        attention.value.register_forward_hook(lambda _, __, output: seen.update(values=output)),
        attention.register_forward_hook(lambda _, __, output: seen.update(output=output)),
        torch.no_grad(),
    ):
        torch.manual_seed(0)
        hf(torch.tensor([IDS[:LENGTH]]))
    values, output = (part[0, :LENGTH].view(LENGTH, 2, -1).numpy() for part in (seen["values"], seen["output"][0]))
    return values, output, getattr(seen["output"], "buckets", None)


@pytest.mark.parametrize("rounds", [1, 4])
@pytest.mark.parametrize("changes", [{}, {"lsh_num_chunks_before": 2, "num_buckets": [2, 4]}], ids=["plain", "wide"])
def test_weights_times_values_give_each_layers_output(rounds, changes):
    model = load(num_hashes=rounds, **changes)
    run = model.run(ids=IDS[:LENGTH])
    for layer in range(3):
        values, output, _ = by_transformers(model.hf, layer)
        for head in range(2):
            record = run.attention(layer, head)
            np.testing.assert_allclose(record.weights @ values[:, head], output[:, head], rtol=0, atol=1e-5)
            assert not record.weights[record.masked].any()


def test_a_local_layer_sees_its_chunk_and_the_one_before():
    masked = load().run(ids=IDS[:LENGTH]).attention(0, 0, position=100).masked[0]
    assert np.flatnonzero(~masked).tolist() == list(range(2 * CHUNK, 101))


def test_an_lsh_layer_sees_only_earlier_tokens_that_are_sorted_near_it():
    model = load()
    record = model.run(ids=IDS[:LENGTH]).attention(1, 1)
    buckets = by_transformers(model.hf, 1)[2][0, 1, 0]
    assert record.buckets[:, 0].tolist() == buckets[:LENGTH].tolist()
    chunks = buckets.argsort(stable=True).argsort().numpy()[:LENGTH] // CHUNK
    compared = np.isin((chunks[:, None] - chunks) % (len(buckets) // CHUNK), (0, 1)) & np.tri(LENGTH, k=-1, dtype=bool)
    alone = np.diag(~compared.any(axis=1))
    assert alone.any() and np.array_equal(~record.masked, compared | alone)


def test_each_round_has_its_own_buckets():
    model = load(num_hashes=3)
    buckets, theirs = model.run(ids=IDS[:LENGTH]).attention(1, 0, 0).buckets, by_transformers(model.hf, 1)[2]
    # transformers numbers each round on from the last, with a ninth bucket for padding.
    assert np.array_equal(buckets + np.array([0, 9, 18]), theirs[0, 0, :, :LENGTH].T)


def test_the_same_input_gives_the_same_picture_whatever_ran_before():
    fresh, used = load(num_buckets=None), load(num_buckets=None)
    used.run(ids=IDS)
    torch.manual_seed(7)
    first, second = (model.run(ids=IDS[:LENGTH]).attention(2, 0) for model in (fresh, used))
    assert np.array_equal(first.weights, second.weights) and used.hf.config.num_buckets is None
    assert any("seed 0" in note for note in first.notes)


def test_a_short_text_says_that_nothing_is_hashed():
    record = load().run(ids=IDS[:10]).attention(1, 0)
    assert record.buckets is None and "one chunk" in record.notes[-1]


def test_the_arithmetic_adds_up():
    record = load().run(ids=IDS[:LENGTH]).arithmetic(1, 0, 200)
    *_, scores, weights = record.steps
    np.testing.assert_allclose(torch.tensor(scores.values).softmax(0), weights.values, atol=1e-5)
