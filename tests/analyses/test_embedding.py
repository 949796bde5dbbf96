import numpy as np
import pytest
import torch

import explorer
from tests.support import tiny
from tests.support.tiny import SENTENCE
from tests.sweep.building import build

BERT_ROLES = ["token", "segment", "position", "sum", "normalised"]


def load(family):
    return explorer.load(tiny.model(family), tiny.tokenizer_for(family))


def hidden_states(model):
    with torch.no_grad():
        return model.hf(
            model.tokenizer(SENTENCE, return_tensors="pt")["input_ids"], output_hidden_states=True
        ).hidden_states


@pytest.mark.parametrize(
    ("family", "roles"),
    [
        ("gpt2", ["token", "position"]),
        ("openai-gpt", ["token", "position"]),
        ("llama", ["token"]),
        ("gemma2", ["token", "scaled"]),
        ("bert", BERT_ROLES),
        ("roberta", BERT_ROLES),
        ("albert", [*BERT_ROLES, "projected"]),
        ("electra", [*BERT_ROLES, "projected"]),
        ("reformer", ["token", "position"]),
    ],
)
def test_the_vectors_start_at_the_tables_row_and_end_in_what_the_first_block_gets(family, roles):
    model = load(family)
    record = model.run(SENTENCE).embedding(3)
    assert [vector.role for vector in record.vectors] == [*roles, "result"]
    np.testing.assert_array_equal(record.vectors[0].values, model.hf.get_input_embeddings().weight[record.id].detach())
    np.testing.assert_allclose(record.vectors[-1].values, hidden_states(model)[0][0, 3], atol=1e-6)


def test_the_parts_add_up_and_the_projection_widens():
    model = load("albert")
    run = model.run("john", pair="mary")
    vectors = {vector.role: vector for vector in run.embedding(3).vectors}
    parts = sum(vectors[role].values for role in ("token", "position", "segment"))
    np.testing.assert_allclose(vectors["sum"].values, parts, atol=1e-6)
    np.testing.assert_array_equal(
        vectors["segment"].values, model.hf.albert.embeddings.token_type_embeddings.weight[1].detach()
    )
    assert (vectors["normalised"].shape, vectors["projected"].shape) == ((5, 16), (5, tiny.WIDTH))


def test_neighbours_are_the_real_tokens_with_the_largest_cosine():
    model = load("bert")
    record = model.run(SENTENCE).embedding(2, neighbours=3)
    table = model.hf.get_input_embeddings().weight[: len(model.tokenizer)]
    best = torch.cosine_similarity(table, table[record.id][None]).topk(4)
    assert [other.id for other in record.neighbours] == best.indices[1:].tolist()
    assert [other.similarity for other in record.neighbours] == pytest.approx(best.values[1:].tolist(), abs=1e-6)


@pytest.mark.parametrize("family", ["gpt2", "albert"])
def test_similarity_is_the_cosine_of_that_layers_outputs(family):
    model = load(family)
    hidden = hidden_states(model)[2][0, 2:9]
    expected = torch.cosine_similarity(hidden[:, None], hidden[None], dim=-1)
    np.testing.assert_allclose(model.run(SENTENCE).similarity(1, 2, 9).cells, expected, atol=1e-5)


def test_the_closest_token_is_sought_in_the_whole_text():
    model = load("gpt2")
    hidden = hidden_states(model)[1][0]
    expected = torch.cosine_similarity(hidden[:, None], hidden[None], dim=-1).fill_diagonal_(-1).argmax(dim=1)
    assert [at for at, _, _ in model.run(SENTENCE).similarity(0, 9, 11).closest] == expected[9:11].tolist()


@pytest.mark.parametrize("model_type", ["squeezebert", "cpmant"])
def test_rows_that_arent_the_texts_tokens_are_not_compared(model_type):
    run = explorer.load(build(model_type)[0], tiny.byte_level_tokenizer()).run(ids=range(5, 14))
    with pytest.raises(explorer.ExplorerError, match="isn't one vector for each token"):
        run.similarity(0)
