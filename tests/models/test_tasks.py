import pytest
import torch

import explorer
from explorer.errors import Unavailable
from tests.support import tiny
from tests.support.tiny import load

TEXT, PAIR = "john gave the bag", "The Capital of France is Paris."


def output_of(model, *texts):
    with torch.no_grad():
        return model.hf(**model.tokenizer(*texts, return_tensors="pt"))


def by_id(distribution):
    return [candidate.probability for candidate in sorted(distribution.candidates, key=lambda candidate: candidate.id)]


@pytest.mark.parametrize(("family", "head"), [("bert", "Bert"), ("gpt2", "GPT2"), ("albert", "Albert")])
def test_a_text_gets_its_named_class(family, head):
    model = load(family, head=f"{head}ForSequenceClassification", id2label={0: "bad", 1: "fair", 2: "good"})
    prediction, expected = model.run(TEXT).predict(), output_of(model, TEXT).logits[0].softmax(-1)
    (whole,) = prediction.positions
    assert (prediction.task, whole.position, prediction.loss) == ("text-classification", None, None)
    assert by_id(whole) == pytest.approx(expected.tolist(), abs=1e-6)
    assert whole.candidates[0].text == ["bad", "fair", "good"][expected.argmax()]


def test_several_labels_get_a_sigmoid_each():
    model = load("bert", head="BertForSequenceClassification", num_labels=4, problem_type="multi_label_classification")
    (whole,) = model.run(TEXT).predict().positions
    assert by_id(whole) == pytest.approx(output_of(model, TEXT).logits[0].sigmoid().tolist(), abs=1e-6)
    assert whole.entropy is None


def test_one_output_is_a_value_and_never_a_probability_of_one():
    model = load("bert", head="BertForSequenceClassification", num_labels=1)
    logit = output_of(model, TEXT).logits[0, 0]
    (value,) = model.run(TEXT).predict().positions[0].candidates
    assert (model.task, value.probability, value.logit) == ("regression", None, pytest.approx(float(logit), abs=1e-6))
    squashed = explorer.load(model.hf, model.tokenizer, task="multi-label").run(TEXT).predict()
    assert by_id(squashed.positions[0]) == pytest.approx([float(logit.sigmoid())], abs=1e-6)


def test_every_token_gets_its_label():
    model = load("bert", head="BertForTokenClassification", num_labels=5)
    expected = output_of(model, TEXT).logits[0].softmax(-1)
    for distribution, row in zip(model.run(TEXT).predict().positions, expected, strict=True):
        assert by_id(distribution) == pytest.approx(row.tolist(), abs=1e-6)


def test_an_answer_is_the_likeliest_span_of_the_context():
    model = load("bert", head="BertForQuestionAnswering")
    output, allowed = output_of(model, TEXT, PAIR), [0, *range(6, 13)]
    start, end = (dict(zip(allowed, side[0, allowed].softmax(-1).tolist(), strict=True)) for side in output.values())
    spans = {(a, b + 1): start[a] * end[b] for a in allowed for b in allowed if a <= b and (a or not b)}
    candidates = model.run(TEXT, pair=PAIR).predict(top=100).positions[0].candidates
    assert {candidate.span: candidate.probability for candidate in candidates} == pytest.approx(spans, abs=1e-6)
    assert candidates[0].span == max(spans, key=spans.get)
    assert next(candidate.text for candidate in candidates if candidate.span == (7, 10)) == "Capital of France"
    with pytest.raises(explorer.ExplorerError, match="--pair"):
        model.run(TEXT).predict()


def test_a_trained_discriminator_flags_the_replaced_token():
    hf, tokenizer = tiny.model("discriminator", num_hidden_layers=1).train(), tiny.wordpiece_tokenizer()
    sentences = ["john gave the bag to mary", "the capital of france is paris", "mary went to the shops"]
    clean = tokenizer(sentences, return_tensors="pt")["input_ids"].repeat(16, 1)
    optimiser = torch.optim.AdamW(hf.parameters(), lr=1e-2)
    for _ in range(300):
        ids = torch.where(torch.rand(clean.shape) < 0.15, torch.randint(5, 27, clean.shape), clean)
        hf(ids, labels=(ids != clean).long()).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    model, text = explorer.load(hf.eval(), tokenizer), "john gave the dog to mary"
    prediction = model.run(text).predict()
    assert prediction.task == "replaced-token"
    assert [token.label for token in prediction.positions if token.candidates[0].text == "replaced"] == ["dog"]
    expected = output_of(model, text).logits[0].sigmoid().tolist()
    assert [by_id(token)[1] for token in prediction.positions] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("family", "head", "task", "field"),
    [
        ("bert", "BertForPreTraining", "next-sentence", "seq_relationship_logits"),
        ("albert", "AlbertForPreTraining", "sentence-order", "sop_logits"),
    ],
)
def test_a_checkpoint_with_two_heads_gives_either(tmp_path, family, head, task, field):
    folder = tiny.save(tmp_path, family, head=head)
    model = explorer.load(folder)
    output = output_of(model, TEXT, PAIR)
    assert (model.task, model.tasks) == ("fill-mask", ("fill-mask", task))
    assert model.run(TEXT, pair=PAIR).logits(2) == pytest.approx(output.prediction_logits[0, 2].numpy(), abs=1e-5)
    other = explorer.load(folder, task=task)
    (whole,) = other.run(TEXT, pair=PAIR).predict().positions
    assert by_id(whole) == pytest.approx(output[field][0].softmax(-1).tolist(), abs=1e-6)
    assert "two texts" in other.run(TEXT).predict().notes[-1]


@pytest.mark.parametrize(
    ("family", "task"), [("bert", "next-sentence"), ("discriminator", "fill-mask"), ("gpt2", "fill-mask")]
)
def test_a_head_that_isnt_in_the_files_is_refused(folder_of, family, task):
    with pytest.raises(explorer.ExplorerError, match=f"has no {task} head.* choose"):
        explorer.load(folder_of(family), task=task)


def test_one_head_for_labels_isnt_read_as_another(tmp_path):
    with pytest.raises(explorer.ExplorerError, match="has no text-classification head"):
        explorer.load(tiny.save(tmp_path, "bert", head="BertForTokenClassification"), task="text-classification")


def test_an_answer_isnt_looked_for_in_the_question_where_no_token_separates_them():
    model = load("llama", head="LlamaForQuestionAnswering")
    candidates = model.run("Hello, my dog", pair=" is cute").predict(top=100).positions[0].candidates
    assert {candidate.text for candidate in candidates} == {"is", "cute", "is cute"}


def test_a_model_without_a_head_says_so_and_keeps_its_attention():
    run = load("bert", head="BertModel").run(TEXT)
    with pytest.raises(Unavailable, match="BertModel has no head"):
        run.predict()
    assert run.attention(0, 0).weights.shape == (6, 6)
