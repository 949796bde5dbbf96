import numpy as np
import pytest
import torch

import explorer
from explorer import ExplorerError
from explorer.inputs.tokenizer import Tokenizer
from explorer.records.inputs import Prompt
from tests.support import tiny

TURNS = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "John"}]


@pytest.fixture(scope="module")
def bert():
    return explorer.load(tiny.model("bert"), tiny.wordpiece_tokenizer())


@pytest.fixture(scope="module")
def chat():
    return explorer.load(tiny.model("llama"), tiny.chat_tokenizer())


def test_a_pair_runs_with_its_segments(bert):
    record = bert.tokens("John gave", pair="The bag")
    assert record.token_type_ids == [0, 0, 0, 0, 1, 1, 1]
    assert [(t.segment, t.start, t.end) for t in record.tokens if not t.added] == [
        (0, 0, 4),
        (0, 5, 9),
        (1, 0, 3),
        (1, 4, 7),
    ]
    assert [record.normalised[slice(*t.normalised_span)] for t in record.tokens[4:6]] == ["the", "bag"]
    with torch.no_grad():
        expected = bert.hf(**bert.tokenizer("John gave", "The bag", return_tensors="pt")).logits[0]
    np.testing.assert_allclose(bert.run("John gave", pair="The bag").logits(), expected, atol=1e-5)


@pytest.mark.parametrize(
    "tokenizer", [tiny.wordpiece_tokenizer(), tiny.byte_level_tokenizer()], ids=["template", "none"]
)
@pytest.mark.parametrize("limit", [8, 9])
@pytest.mark.parametrize("lengths", [(1, 12), (12, 1), (7, 7), (6, 8), (8, 6), (3, 9)])
def test_a_pair_is_cut_as_transformers_cuts_it(tokenizer, limit, lengths):
    first, second = " John" * lengths[0], " Mary" * lengths[1]
    record = tiny.steps(Tokenizer(tokenizer, limit), Prompt(first, pair=second), "cut")
    expected = tokenizer(first, second, truncation=True, max_length=limit)
    assert (record.input_ids, record.token_type_ids) == (expected["input_ids"], expected.get("token_type_ids"))


@pytest.mark.parametrize("turns", [1, 2])
def test_a_conversation_gives_the_chat_templates_ids_with_one_bos(chat, turns):
    expected = chat.tokenizer.apply_chat_template(TURNS[:turns], add_generation_prompt=turns == 1)["input_ids"]
    record = chat.tokens(messages=TURNS[:turns], bos=True)
    assert (record.input_ids, record.notes) == (expected, ())
    assert record.input_ids.count(chat.tokenizer.bos_token_id) == 1


def test_a_pairs_ids_run_as_the_pair_does(bert):
    pair = bert.run("John gave", pair="The bag")
    again = bert.run(ids=list(np.array(pair.id.ids)))
    assert (again.id.ids, again.id.type_ids) == (pair.id.ids, pair.id.type_ids)
    assert "look like a pair" in again.attention(0, 0).notes[0]


def test_chat_is_one_user_message(chat):
    assert chat.run("Hello", chat=True).id == chat.run(messages=TURNS[:1]).id


def test_bos_is_added_only_where_it_is_missing(chat):
    options = [{}, {"bos": True}, {"special_tokens": False}, {"special_tokens": False, "bos": True}]
    assert [chat.tokens("Hello", **some).decoded for some in options] == ["<s>Hello", "<s>Hello", "Hello", "<s>Hello"]
    assert chat.tokens("Hello", special_tokens=False, bos=True).tokens[1].end == 5


def test_a_special_token_that_the_input_doubles_is_kept_and_pointed_out(chat, bert):
    run = chat.run("<s>Hello")
    assert run.id.ids[0] == run.id.ids[1]
    assert "<s> is doubled, at positions 0 and 1" in run.predict().notes[0]
    assert "[SEP] is doubled" in bert.tokens("john [SEP]").notes[0]
    assert bert.tokens("[MASK] [MASK]").notes == ()


@pytest.mark.parametrize("typed", ["2,6,3", "2, 6, 3\n", "2 6 3", "[2, 6, 3]", "tensor([[2, 6, 3]])"])
def test_ids_go_in_as_they_are_however_they_were_printed(bert, typed):
    assert bert.loaded.tokenizer.read(Prompt(typed, "ids")).input.ids == (2, 6, 3)


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        (Prompt("2,x", "ids"), "'x' isn't an id"),
        (Prompt("2,-100", "ids"), "no id -100"),
        (Prompt("[[1], [2]]", "ids"), "several lists"),
        (Prompt("a", "chat", pair="b"), "A pair is two plain texts"),
        (Prompt('[{"role": "user"},\n', "messages"), "isn't JSON at line 2"),
        (Prompt('[{"from": "human", "value": "hi"}]', "messages"), 'Message 1 lacks a "role"'),
        (Prompt("[]", "messages"), "no messages"),
    ],
)
def test_a_faulty_prompt_is_named(chat, prompt, message):
    with pytest.raises(ExplorerError, match=message):
        chat.loaded.tokenizer.read(prompt)


@pytest.mark.parametrize(
    ("options", "message"), [({"chat": True}, "no chat template"), ({"bos": True}, "no BOS token")]
)
def test_what_a_tokenizer_lacks_is_named(bert, options, message):
    with pytest.raises(ExplorerError, match=message):
        bert.run("john", **options)
