"""All heads at once, and the ways to regroup one head's weights."""

import gc
import re
import weakref

import numpy as np
import pytest
import torch

import explorer
from explorer.analyses.attention.compute import pattern
from explorer.analyses.attention.results import MASKED, HeadId
from explorer.errors import Unavailable
from explorer.models.devices import memory
from explorer.runtime import jobs, softmax_call
from explorer.runtime.jobs import finished
from tests.support import tiny
from tests.support.tiny import SENTENCE

SPLIT = "john gave the shops xyz, the shops"


def load(family, **changes):
    return explorer.load(tiny.model(family, **changes), tiny.tokenizer_for(family))


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(pattern, "_CELLS_PER_BLOCK", 1)
    monkeypatch.setattr(pattern, "_FEWEST_ROWS", 3)


def on_paper(weights, ids, special):
    tokens = range(len(ids))
    copies = {q: [k for k in range(q) if ids[k] == ids[q]] for q in tokens}
    return {
        "entropy": np.mean([-sum(w * np.log(w) for w in row if w) for row in weights]),
        "distance": np.mean([sum(weights[q, k] * abs(q - k) for k in tokens) for q in tokens]),
        "previous_token": np.mean([weights[q, q - 1] for q in tokens[1:]]),
        "same_token": np.mean([weights[q, q] for q in tokens]),
        "first_token": np.mean([weights[q, 0] for q in tokens]),
        "special_tokens": np.mean([sum(weights[q, k] for k in special) for q in tokens]) if special else None,
        "duplicate_token": np.mean([sum(weights[q, k] for k in ks) for q, ks in copies.items() if ks]),
        "induction": np.mean([sum(weights[q, k + 1] for k in ks) for q, ks in copies.items() if ks]),
        "link": weights[6, 2],
    }


@pytest.mark.parametrize("family", ["gpt2", "bert", "llama", "gpt_oss", "bloom"])
def test_scores_equal_their_definitions(small_blocks, family):
    run, expected = load(family).run(SENTENCE), tiny.reference(family, SENTENCE).attentions
    heads = run.heads(position=6, key=2).heads
    assert [(head.layer, head.head) for head in heads] == [(layer, head) for layer in range(3) for head in range(4)]
    special = [0, len(run.id.ids) - 1] if family == "bert" else []
    for head in heads:
        scores = on_paper(expected[head.layer][0, head.head].numpy(), run.id.ids, special)
        assert {name: getattr(head, name) for name in scores} == pytest.approx(scores, abs=1e-5)


def test_a_score_that_no_query_has_is_none():
    head = load("gpt2").run(ids=[5]).heads().heads[0]
    assert (head.previous_token, head.duplicate_token, head.induction, head.same_token) == (None, None, None, 1)


def test_a_hybrid_lists_only_the_layers_that_attend():
    run = load("lfm2").run(SENTENCE)
    assert {head.layer for head in run.heads().heads} == {1}
    assert [cells is None for cells in finished(tiny.attention_of(run).thumbnails((4, 4))).cells] == [True, False, True]


def test_thumbnails_keep_each_cells_largest_weight(small_blocks):
    run = load("mistral").run(SENTENCE)
    full = run.attention(2, 3)
    expected = np.where(full.masked, MASKED, full.weights).reshape(7, 2, 7, 2).max(axis=(1, 3))
    record = finished(tiny.attention_of(run).thumbnails((7, 7)))
    np.testing.assert_allclose(record.cells[2][3], expected, atol=1e-6)
    assert record.largest_past_first[2][3] == pytest.approx(full.weights[:, 1:].max())


def test_the_table_comes_in_instalments_and_goes_on_where_it_was_left(monkeypatch):
    monkeypatch.setattr(jobs, "_SECONDS_BETWEEN_INSTALMENTS", 0)
    answers = tiny.attention_of(load("gpt2").run(SENTENCE))
    first = next(record for record in answers.heads(None, None) if record and record.layers_done)
    assert first.is_partial and [head.entropy is not None for head in first.heads] == [True] * 4 + [False] * 8
    later = [record for record in answers.heads(None, None) if record]
    assert later[0].layers_done == 1 and not later[-1].is_partial
    assert later[-1].heads == load("gpt2").run(SENTENCE).heads().heads


@pytest.mark.parametrize(("family", "most_layers"), [("gpt2", 0), ("gemma2", 0), ("bloom", 1), ("openai-gpt", 1)])
def test_the_matrices_are_never_all_held(monkeypatch, family, most_layers):
    length = 59
    monkeypatch.setattr(softmax_call, "_KEPT_CELLS", length**2)
    run = load(family).run(ids=range(1, length + 1))
    run.heads()
    gc.collect()
    tensors = [found for found in gc.get_objects() if type(found) is torch.Tensor and found.is_floating_point()]
    square = {found.untyped_storage() for found in tensors if found.shape[-2:] == (length, length)}
    assert sum(storage.nbytes() >= 4 * length**2 * 4 for storage in square) == most_layers


@pytest.mark.parametrize("family", ["gpt2", "bloom", "reformer", "t5"])
def test_a_run_is_freed_as_soon_as_it_is_dropped(family):
    run = load(family).run(SENTENCE)
    run.arithmetic(0, 0, 1), next(tiny.attention_of(run).heads(None, None))
    gc.disable()
    run.generate(2), run.lens(), run.causes("ablation")
    capture = weakref.ref(run.recorded.capture)
    del run
    alive = capture() is not None
    gc.enable()
    assert not alive


@pytest.mark.parametrize("family", ["bloom", "t5"])
def test_a_text_whose_matrices_wont_fit_is_refused_before_it_runs(monkeypatch, family):
    one_layer = 4 * 500**2 * 4
    monkeypatch.setattr(memory, "free_memory", lambda _: one_layer)
    model, lengths = load(family), []
    model.hf.get_input_embeddings().register_forward_hook(lambda _, args, __: lengths.append(args[0].shape[1]))
    with pytest.raises(Unavailable, match="For 500 tokens") as refusal:
        model.run(ids=[5] * 500)
    assert max(lengths, default=0) < 50
    fitting = int(re.search(r"About (\d+) tokens would fit", str(refusal.value))[1])
    assert 100 < fitting < 300
    assert model.run(ids=[5] * fitting).attention(0, 0, 0).weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("family", ["llama", "reformer"])
def test_a_model_without_whole_matrices_runs_in_that_memory(monkeypatch, family):
    monkeypatch.setattr(memory, "free_memory", lambda _: 4 * 500**2 * 4)
    model = load(family, max_position_embeddings=512, **{"axial_pos_shape": [16, 32]} if family == "reformer" else {})
    assert model.run(ids=[5] * 500).attention(0, 0, 499).weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_subtracting_the_largest_score_is_no_bias_and_leaves_masked_keys_masked(dtype):
    model = explorer.load(tiny.model("gpt_oss").to(dtype), tiny.byte_level_tokenizer())
    steps = model.run(SENTENCE).arithmetic(1, 0, 5).steps
    assert [step.operation for step in steps] == ["product", "scale", "shift", "mask", "softmax"]
    assert np.isneginf(steps[2].values[6:]).all()


def test_words_sum_over_keys_and_average_over_queries(small_blocks):
    model = load("bert")
    record = model.run(SPLIT).attention(1, 2, words=True)
    assert (
        record.keys == record.queries == ["[CLS]", "john", "gave", "the", "shops", "xyz", ",", "the", "shops", "[SEP]"]
    )
    numbers = [0, *(word + 1 for word in model.tokenizer(SPLIT).word_ids()[1:-1]), 9]
    member = np.eye(10)[numbers]  # (token, word)
    tokens = tiny.reference("bert", SPLIT).attentions[1][0, 2].numpy()
    expected = (member / member.sum(axis=0)).T @ tokens @ member
    np.testing.assert_allclose(record.weights, expected, atol=1e-5)
    np.testing.assert_allclose(model.run(SPLIT).attention(1, 2, 7, words=True).weights, expected[5:6], atol=1e-5)
    assert model.run(ids=model.tokenizer(SPLIT)["input_ids"]).attention(1, 2, words=True).keys == record.keys


@pytest.mark.parametrize(
    ("tokenizer", "text", "words"),
    [
        (tiny.byte_level_tokenizer, "John 녕안, hi", ["John", " 녕안", ",", " hi"]),
        (tiny.fallback_tokenizer, "John the net", [" John", " the", " net"]),
        (tiny.suffix_tokenizer, "shops johns", ["shops", "johns"]),
    ],
)
def test_words_are_whole_in_each_kind_of_vocabulary(tokenizer, text, words):
    record = explorer.load(tiny.model("gpt2"), tokenizer()).run(text).attention(0, 0, words=True)
    assert [label.removesuffix("</w>") for label in record.key_labels] == words
    assert np.array_equal(record.masked, ~np.tri(len(words), dtype=bool))


def test_the_mean_a_column_and_a_window_are_parts_of_the_same_weights(small_blocks):
    run, expected = load("llama").run(SENTENCE), tiny.reference("llama", SENTENCE).attentions[1][0].numpy()
    np.testing.assert_allclose(run.attention(1, None).weights, expected.mean(axis=0), atol=1e-5)
    for head, key in ((3, 4), (3, 5), (2, 5)):
        np.testing.assert_allclose(run.attention(1, head, key=key).weights, expected[head, :, key, None], atol=1e-5)
    window = finished(tiny.attention_of(run).map(HeadId(1, 3), (99, 99), ((8, 12), (2, 7))))
    np.testing.assert_allclose(window.cells, expected[3, 8:12, 2:7], atol=1e-5)
    assert (window.positions, window.ends) == ([8, 9, 10, 11], (12, 7))


@pytest.mark.parametrize(
    ("family", "between"),
    [
        ("bert", [("scale", 8**-0.5)]),
        ("gemma2", [("cap", 1)]),
        ("t5", [("bias", None)]),
        ("bloom", [("scale", 8**-0.5), ("bias", None)]),
        ("openai-gpt", [("scale", 8**-0.5)]),
    ],
)
def test_the_arithmetic_names_the_steps_that_the_model_took(family, between):
    record = load(family).run(SENTENCE).arithmetic(1, 2, 5, key=3)
    steps = [("product", None), *between, ("mask", None), ("softmax", None)]
    assert [step.operation for step in record.steps] == [name for name, _ in steps]
    assert [step.constant for step in record.steps] == pytest.approx([constant for _, constant in steps])
    assert record.query_vector @ record.key_vector == pytest.approx(record.steps[0].values[3], abs=1e-5)


def test_the_arithmetics_vectors_are_the_models_own():
    run = load("gpt2").run(SENTENCE)
    record = run.arithmetic(1, 2, 5, key=3)
    queries, keys, values = (
        run.activation("transformer.h.1.attn.c_attn").reshape(-1, 3, 4, 8).transpose(1, 2, 0, 3)[:, 2]
    )
    for ours, theirs in (
        (record.query_vector, queries[5]),
        (record.key_vector, keys[3]),
        (record.value_vector, values[3]),
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)
    np.testing.assert_allclose(record.output, record.steps[-1].values @ values, atol=1e-5)
