"""Batched figures are held against transformers' own, one text at a time."""

import csv
import json
import math
import random

import pytest
import torch

import explorer
from explorer.analyses.evaluate.compute import evaluator
from explorer.errors import ExplorerError
from tests.support import tiny
from tests.support.programs import as_json, command, refusal
from tests.sweep.building import build

WORDS = tiny.SENTENCE.split()
TEXTS = [" ".join(random.Random(seed).choices(WORDS, k=2 + seed * 5 % 13)) for seed in range(24)]
NAMES = {0: "NEGATIVE", 1: "NEUTRAL", 2: "POSITIVE"}
REVIEWS = ["A warm, funny film.", "It is dull, and far too long for what it has to say.", "Not bad at all!", "I left."]


def classifier(family="bert", head="BertForSequenceClassification"):
    return explorer.load(tiny.model(family, head=head, id2label=NAMES), tiny.tokenizer_for(family))


def own(model, text, **given):
    with torch.no_grad():
        return model.hf(model.tokenizer(text, return_tensors="pt")["input_ids"], **given)


def own_loss(model, text, target=None):
    return own(model, text, labels=model.tokenizer(target or text, return_tensors="pt")["input_ids"]).loss.item()


@torch.no_grad()
def own_masked_loss(model, text):
    ids, losses = model.tokenizer(text, return_tensors="pt")["input_ids"], []
    for at in range(1, ids.shape[1] - 1):
        hidden = torch.arange(ids.shape[1]) == at
        masked = ids.masked_fill(hidden, model.tokenizer.mask_token_id)
        losses.append(model.hf(masked, labels=ids.masked_fill(~hidden, -100)).loss.item())
    return sum(losses) / len(losses)


def batch_sizes(model):
    sizes = []
    model.hf.register_forward_pre_hook(lambda _, __, given: sizes.append(len(given["input_ids"])), with_kwargs=True)
    return sizes


@pytest.mark.parametrize("family", ["gpt2", "llama", "mamba"])
def test_a_language_models_loss_is_the_mean_over_all_tokens(family, monkeypatch):
    monkeypatch.setattr(evaluator, "_TOKENS_SORTED_TOGETHER", 100)
    model = tiny.load(family)
    expected, sizes = [own_loss(model, text) for text in TEXTS], batch_sizes(model)
    counts, result = [len(model.tokenizer(text)["input_ids"]) - 1 for text in TEXTS], model.evaluate(TEXTS)
    assert [(row.row, row.text, row.tokens) for row in result.rows] == list(zip(range(24), TEXTS, counts, strict=True))
    assert [row.loss for row in result.rows] == pytest.approx(expected, abs=1e-4)
    loss = sum(map(math.prod, zip(expected, counts, strict=True))) / sum(counts)
    assert (result.summary.loss, result.summary.perplexity) == pytest.approx((loss, math.exp(loss)), rel=1e-5)
    assert max(sizes) > 5


def test_a_masked_models_loss_is_with_each_token_masked_in_turn():
    model = tiny.load("bert")
    losses = [row.loss for row in model.evaluate(TEXTS[:8]).rows]
    assert losses == pytest.approx([own_masked_loss(model, text) for text in TEXTS[:8]], abs=1e-4)


def test_an_encoder_decoders_loss_is_its_targets():
    model, pairs = tiny.load("t5"), list(zip(TEXTS, TEXTS[::-1], strict=True))
    result = model.evaluate({"source": text, "target": target} for text, target in pairs)
    assert [row.loss for row in result.rows] == pytest.approx([own_loss(model, *pair) for pair in pairs], abs=1e-4)
    with pytest.raises(ExplorerError, match="--label-column"):
        model.evaluate(TEXTS)


@pytest.mark.parametrize("kind", [(), ("gpt2", "GPT2ForSequenceClassification")], ids=["encoder", "decoder"])
def test_a_classifiers_accuracy_confusion_and_calibration(kind):
    model, spellings = classifier(*kind), [("negative", 1, "2.0"), (0, " Neutral", "POSITIVE")]
    rows = [{"text": text, "label": spellings[at % 2][at % 3]} for at, text in enumerate(TEXTS)]
    result, labels = model.evaluate([*rows, {"text": "John", "label": None}]), torch.arange(24) % 3
    logits = torch.cat([own(model, text).logits for text in TEXTS])
    chances, predicted = logits.softmax(-1).max(-1)
    assert [row.prediction for row in result.rows[:24]] == [NAMES[id] for id in predicted.tolist()]
    assert [row.probability for row in result.rows[:24]] == pytest.approx(chances.tolist(), abs=1e-5)
    summary, right = result.summary, (predicted == labels).float()
    assert (summary.rows, summary.labelled, summary.accuracy) == (25, 24, pytest.approx(right.mean().item()))
    assert summary.loss == pytest.approx(torch.nn.functional.cross_entropy(logits, labels).item(), abs=1e-5)
    assert summary.confusion == torch.bincount(3 * labels + predicted, minlength=9).view(3, 3).tolist()
    gaps = torch.bincount((chances * 10).long(), right - chances)
    assert summary.calibration_error == pytest.approx(gaps.abs().sum().item() / 24, abs=1e-5)
    assert any("0 = NEGATIVE" in note for note in result.notes)


@pytest.mark.parametrize("labels", [(1, 2, 3), (-1, 1), (-1, 0, 1), (0, 2, 3, 4)])
def test_labels_on_another_scale_are_refused_and_not_misread(labels):
    with pytest.raises(ExplorerError, match="Number them in the same way"):
        classifier().evaluate([{"text": "John", "label": label} for label in labels])


def test_labels_that_are_named_by_numbers_arent_mixed_with_ids():
    model = classifier()
    model.hf.config.id2label = {0: "1", 1: "2", 2: "3"}
    assert [row.label for row in model.evaluate({"text": "John", "label": n} for n in (1, 3)).rows] == ["1", "3"]
    with pytest.raises(ExplorerError, match="Number them in the same way"):
        model.evaluate({"text": "John", "label": n} for n in (0, 1, 2))


def test_a_pad_id_outside_the_vocabulary_still_batches():
    sizes = batch_sizes(model := tiny.load("llama", pad_token_id=-1))
    model.evaluate(TEXTS)
    assert len(sizes) < len(TEXTS)


def test_bad_rows_are_found_before_any_runs_and_cost_no_other(tmp_path):
    (file := tmp_path / "a.csv").write_bytes(b"text,label\njohn,0\nmary,good\n" + b"to " * 99 + b",1\n\xff,1\nbag,2\n")
    result = (model := classifier()).evaluate(file)
    assert [row.row for row in result.rows] == [0, 4] and [row.line for row in result.skipped] == [3, 4, 5]
    assert "3 rows are left out" in result.notes[0] and "Line 3: This head has no 'good'" in result.notes[0]
    assert [row.tokens for row in model.evaluate(file, truncate=True, limit=3).rows] == [3, 64]


def test_heads_are_off_for_every_row():
    model = tiny.load("llama")
    result = model.evaluate(TEXTS, ablate="1.2")
    expected = [model.run(text, ablate="1.2").predict().loss for text in TEXTS]
    assert [row.loss for row in result.rows] == pytest.approx(expected, abs=1e-4)
    assert abs(result.summary.loss - model.evaluate(TEXTS).summary.loss) > 1e-3 and "1.2" in result.notes[-1]


def test_a_model_that_padding_changes_runs_a_text_at_a_time():
    model = explorer.load(build("fnet")[0], tiny.wordpiece_tokenizer())
    losses = [row.loss for row in model.evaluate(TEXTS[:4]).rows]
    assert losses == pytest.approx([own_masked_loss(model, text) for text in TEXTS[:4]], abs=1e-4)


def test_batches_halve_when_memory_runs_out():
    model = tiny.load("gpt2")
    expected, sizes = [row.loss for row in model.evaluate(TEXTS).rows], batch_sizes(model)

    def run_out(_, given):
        if given[0].shape[:2].numel() > 60:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    model.hf.transformer.h[1].register_forward_pre_hook(run_out)
    assert [row.loss for row in model.evaluate(TEXTS).rows] == pytest.approx(expected, abs=1e-4)
    assert max(sizes) > max(sizes[-3:]) > 1


def test_a_model_that_sees_ahead_has_no_loss():
    model = explorer.load(build("bert-generation")[0], tiny.byte_level_tokenizer())
    with pytest.raises(ExplorerError, match="sees the tokens after"):
        model.evaluate(TEXTS)


def test_the_command_prints_saves_and_points_a_table_to_data(folder_of, tmp_path):
    folder, texts = folder_of("gpt2"), [*TEXTS[:5], "=cmd \x1b[2J John"]
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in texts))
    result = as_json("evaluate", folder, "--data", "a.jsonl", cwd=tmp_path)
    assert result["summary"]["loss"] == pytest.approx(explorer.load(folder).evaluate(texts).summary.loss, abs=1e-5)
    assert result["provenance"]["command"] == f"explorer evaluate {folder} --data {tmp_path / 'a.jsonl'}"
    printed = command("evaluate", folder, "--data", "a.jsonl", cwd=tmp_path).stdout
    assert f"loss {result['summary']['loss']:.4f}" in printed and "␛[2J" in printed and "\x1b" not in printed
    command("evaluate", folder, "--data", "a.jsonl", "--output", "b.csv", cwd=tmp_path)
    saved = list(csv.DictReader((tmp_path / "b.csv").read_text("utf-8-sig").splitlines()))
    assert [float(row["loss"]) for row in saved] == [row["loss"] for row in result["rows"]]
    assert saved[-1]["text"].startswith("'=")
    assert "--data" in refusal("predict", folder, "--file", "b.csv", "--each-line", cwd=tmp_path)


@pytest.mark.parametrize(
    ("name", "loss_of", "tolerance"),
    [
        ("openai-community/gpt2", own_loss, 1e-4),
        ("EleutherAI/pythia-70m", own_loss, 2e-3),  # its logits are near 1,000
        ("google-bert/bert-base-uncased", own_masked_loss, 1e-4),
        ("google-t5/t5-small", own_loss, 1e-4),
    ],
)
def test_published_models_give_their_own_losses(name, loss_of, tolerance, real_model):
    model = real_model(name)
    result = model.evaluate({"text": text, "target": text} for text in REVIEWS)
    assert [row.loss for row in result.rows] == pytest.approx([loss_of(model, text) for text in REVIEWS], abs=tolerance)


def test_a_published_classifier_gives_its_own_labels(real_model):
    model = real_model("distilbert/distilbert-base-uncased-finetuned-sst-2-english")
    rows = model.evaluate(REVIEWS).rows
    chances, ids = torch.cat([own(model, text).logits for text in REVIEWS]).softmax(-1).max(-1)
    assert [row.prediction for row in rows] == [model.hf.config.id2label[id] for id in ids.tolist()]
    assert [row.probability for row in rows] == pytest.approx(chances.tolist(), abs=1e-5)
