import math

import pytest
import torch

import explorer
from explorer.errors import Unavailable
from explorer.runtime.outputs.readout import POSITIONS_PER_PASS
from tests.support import tiny
from tests.support.tiny import SENTENCE, load
from tests.sweep.building import IDS, build


def loss_of(model, ids, first=1, end=None):
    labels = torch.tensor([[id if first <= at < (end or len(ids)) else -100 for at, id in enumerate(ids)]])
    with torch.no_grad():
        return model.hf(torch.tensor([ids]), labels=labels).loss.item()


def test_each_tokens_figures_equal_those_from_transformers_logits():
    model, logits = load("gpt2"), tiny.reference("gpt2", SENTENCE).logits[0, :-1].double()
    scores = model.run(SENTENCE).score(track=[" Mary"])
    ids, distribution = torch.tensor(scores.ids[1:]), torch.distributions.Categorical(logits=logits)
    assert scores.surprisal[1:] == pytest.approx((-distribution.log_prob(ids)).tolist(), abs=1e-4)
    assert scores.entropy[1:] == pytest.approx(distribution.entropy().tolist(), abs=1e-4)
    assert scores.rank == [
        None,
        *(row.argsort(descending=True).tolist().index(id) + 1 for row, id in zip(logits, ids, strict=True)),
    ]
    (mary,) = scores.tracked
    assert mary.probability[1:] == pytest.approx(distribution.probs[:, mary.id].tolist(), abs=1e-6)
    loss = loss_of(model, scores.ids)
    assert (scores.loss, scores.perplexity) == pytest.approx((loss, math.exp(loss)), rel=1e-5)


def test_8192_tokens_are_scored_without_all_their_logits_at_once():
    model, rows = load("gpt2", n_positions=8192, n_layer=1), []
    ids = torch.randint(300, (8192,)).tolist()
    expected = loss_of(model, ids)
    model.hf.lm_head.register_forward_hook(lambda _, __, logits: rows.append(logits.shape[1]))
    assert model.run(ids=ids).score().loss == pytest.approx(expected, abs=1e-4)
    assert max(rows) <= POSITIONS_PER_PASS + 1


def test_a_decoders_text_has_the_loss_that_labels_give():
    model = load("t5")
    inputs = model.tokenizer(SENTENCE, text_target="Hello, my dog", return_tensors="pt")
    with torch.no_grad():
        expected = model.hf(**inputs).loss.item()
    run = model.run(SENTENCE, decoder_text="Hello, my dog")
    assert (run.score().loss, run.predict().loss) == pytest.approx((expected, expected), abs=1e-5)
    assert model.run(SENTENCE).predict(position=0).loss is None


def test_the_final_assistant_turn_is_scored_through_its_end_marker():
    tokenizer = tiny.chat_tokenizer()
    tokenizer.chat_template = tokenizer.chat_template.replace("<|end|>", "<|end|>{{ '\\n' }}") + "<|endoftext|>"
    model = explorer.load(tiny.model("llama", max_position_embeddings=128), tokenizer)
    turns = [("user", "Hello"), ("assistant", " John"), ("user", "Who"), ("assistant", " Mary went")]
    scores = model.run(messages=[{"role": role, "content": content} for role, content in turns]).score()
    assert tokenizer.decode(scores.ids[slice(*scores.reply.span)]) == " Mary went<|end|>"
    assert scores.reply.span[1] == len(scores.ids) - 2
    assert scores.reply.loss == pytest.approx(loss_of(model, scores.ids, *scores.reply.span), abs=1e-5)
    assert model.run("Hello", chat=True).score().reply is None


def test_endings_are_ranked_by_their_whole_probability():
    model, texts = load("gpt2"), [" Mary", " the shops", " John"]
    run, expected = model.run(SENTENCE), {}
    for text in texts:
        ids = model.tokenizer(SENTENCE + text)["input_ids"]
        expected[text] = -loss_of(model, ids, len(run.id.ids)) * (len(ids) - len(run.id.ids))
    endings = run.endings(texts).endings
    assert [ending.text for ending in endings] == sorted(texts, key=expected.get, reverse=True)
    assert {ending.text: ending.log_probability for ending in endings} == pytest.approx(expected, abs=1e-4)
    assert endings[0].share == pytest.approx(
        max(map(math.exp, expected.values())) / sum(map(math.exp, expected.values())), abs=1e-4
    )
    assert "begin it with a space" in run.endings(["Mary"]).notes[0]


def test_an_ending_that_merges_with_the_text_is_scored_as_the_whole_would_be_tokenized():
    model = load("gpt2")
    record = model.run("When Jo").endings(["hn went", " went"])
    for ending in record.endings:
        ids = model.tokenizer(f"When Jo{ending.text}")["input_ids"]
        assert ending.log_probability == pytest.approx(-loss_of(model, ids) * (len(ids) - 1), abs=1e-4)
    assert "merges" in record.notes[0]


def test_a_model_that_sees_the_token_doesnt_score_it():
    with pytest.raises(Unavailable, match="predicts the next token"):
        load("bert").run(SENTENCE).score()
    run = explorer.load(build("bert-generation")[0], tiny.byte_level_tokenizer()).run(ids=IDS)
    with pytest.raises(Unavailable, match="sees the tokens after"):
        run.score()
    assert run.predict().loss is None and "sees the tokens after" in run.predict(position=2).notes[-1]
