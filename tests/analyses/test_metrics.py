"""What Causes measures, held against whole runs of transformers' model."""

import pytest
import torch

import explorer
from tests.support import tiny
from tests.support.tiny import SENTENCE, load

BASELINE = "When John and Mary went to the shops, Mary gave the bag to"
TARGET = 7
METRICS = {
    "logit": lambda logits, _: logits[TARGET],
    "centred": lambda logits, _: logits[TARGET] - logits.mean(),
    "logprob": lambda logits, _: logits.log_softmax(0)[TARGET],
    "prob": lambda logits, _: logits.softmax(0)[TARGET],
    "kl": lambda logits, own: (own.softmax(0) * (own.log_softmax(0) - logits.log_softmax(0))).sum(),
}


def last_logits(model, text, **options):
    return torch.tensor(model.run(text, **options).logits()[-1]).double()


def head_of(record, layer, head):
    return next(
        effect for effect in record.effects if (effect.part, effect.layer, effect.head) == ("head", layer, head)
    )


@pytest.mark.parametrize("name", METRICS)
def test_each_metrics_ablation_equals_a_run_with_that_head_off(name):
    model = load("llama")
    intact, ablated = last_logits(model, SENTENCE), last_logits(model, SENTENCE, ablate="1.2")
    record = model.run(SENTENCE).causes("ablation", target=TARGET, metric=name)
    before, after = (float(METRICS[name](logits, intact)) for logits in (intact, ablated))
    assert (record.metric_name, record.metric) == (name, pytest.approx(before, abs=1e-6))
    assert head_of(record, 1, 2).value == pytest.approx(after - before, rel=1e-3)
    assert head_of(record, 1, 2).probability == pytest.approx(float(ablated.softmax(0)[TARGET]), rel=1e-4)


@pytest.mark.parametrize(
    ("method", "name"),
    [("direct", "centred"), ("ablation", "logprob"), ("patching", "logprob"), ("saliency", "logprob")],
)
def test_what_lifts_every_token_alike_has_no_default_effect(method, name):
    model, options = load("gpt2", tie_word_embeddings=False), {"baseline": BASELINE} if method == "patching" else {}
    before = model.run(SENTENCE).causes(method, **options)
    model.hf.lm_head.weight.data += torch.randn(tiny.WIDTH)
    after = model.run(SENTENCE).causes(method, **options)
    assert [one.value for one in after.effects] == pytest.approx([one.value for one in before.effects], abs=1e-4)
    assert after.metric_name == name
    assert model.run(SENTENCE).causes(method, versus=TARGET, **options).metric_name == "logit"


@pytest.mark.parametrize("name", ["logprob", "logit"])
def test_patching_gives_the_share_recovered_and_both_probabilities(name):
    model = load("gpt2")
    record = model.run(SENTENCE).causes("patching", target=TARGET, baseline=BASELINE, metric=name)
    streams = [effect for effect in record.effects if effect.part == "residual" and effect.position is None]
    assert [effect.recovered for effect in streams] == pytest.approx([1] * 3, abs=1e-3)
    head = head_of(record, 0, 1)
    assert head.recovered == pytest.approx(head.value / (record.metric - record.baseline_metric))
    expected = [float(last_logits(model, text).softmax(0)[TARGET]) for text in (SENTENCE, BASELINE)]
    assert [record.probability, record.baseline_probability] == pytest.approx(expected, rel=1e-4)
    same = model.run(SENTENCE).causes("patching", baseline=SENTENCE)
    assert {effect.recovered for effect in same.effects} == {None}


@pytest.mark.parametrize(
    ("labels", "problem", "name"),
    [
        (1, None, "logit"),
        (3, "regression", "logit"),
        (3, None, "logprob"),
        (3, "multi_label_classification", "logprob"),
    ],
)
def test_a_head_for_labels_gets_the_metric_that_suits_it(labels, problem, name):
    run = load("bert", head="BertForSequenceClassification", num_labels=labels, problem_type=problem).run(SENTENCE)
    record = run.causes("ablation")
    expected = record.target.logit if name == "logit" else torch.tensor(record.target.probability).log().item()
    assert (record.metric_name, record.metric) == (name, pytest.approx(expected, abs=1e-5))


def test_a_discriminators_one_logit_explains_either_verdict():
    run = load("discriminator").run(SENTENCE)
    original, replaced = (run.causes("ablation", target=name, position=2) for name in ("original", "replaced"))
    assert (replaced.metric_name, replaced.metric) == ("logit", pytest.approx(float(run.logits(2)[0]), abs=1e-6))
    assert [-one.value for one in original.effects] == pytest.approx([one.value for one in replaced.effects])


def test_an_answers_log_probability_is_that_of_its_span():
    record = load("bert", head="BertForQuestionAnswering").run("the dog", pair="john gave the bag").causes("ablation")
    assert torch.tensor(record.metric).exp().item() == pytest.approx(record.target.probability, rel=1e-5)


@pytest.mark.parametrize(("family", "method"), [("gpt2", "direct"), ("bert", "ablation"), ("mamba", "saliency")])
def test_without_a_method_the_first_that_works_is_taken(family, method):
    record = load(family).run(SENTENCE).causes(position=3)
    assert record.method == method and (f"So this is {method}." in " ".join(record.notes)) == (family != "gpt2")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "direct", "metric": "logprob"}, "can't measure logprob. Choose centred or logit"),
        ({"method": "saliency", "metric": "kl"}, "can't measure kl"),
        ({"metric": "kl", "versus": 3}, "can't go with a versus"),
        ({"metric": "loss"}, "isn't a metric"),
    ],
)
def test_a_metric_that_cant_apply_is_refused(options, message):
    with pytest.raises(explorer.ExplorerError, match=message):
        load("gpt2").run(SENTENCE).causes(**options)


def test_a_metric_that_has_no_room_to_move_says_so():
    hf = tiny.model("bert", head="BertForSequenceClassification")
    hf.classifier.bias.data = torch.tensor([6.0, -6.0])
    run = explorer.load(hf, tiny.wordpiece_tokenizer()).run(SENTENCE)
    assert "near 1" in run.causes("ablation").notes[-1]
    assert run.causes("ablation", versus=1).notes == run.causes("ablation", metric="centred").notes == ()


def test_a_baseline_that_favours_the_target_more_is_pointed_out():
    run = load("gpt2").run(SENTENCE)
    records = [run.causes("patching", target=a, versus=b, baseline=BASELINE) for a, b in ((7, 11), (11, 7))]
    usual, backwards = sorted(records, key=lambda record: record.baseline_metric - record.metric)
    assert usual.notes == () and "negative share" in backwards.notes[-1]
