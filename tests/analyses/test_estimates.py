"""Estimates are held against finite differences, taken with plain hooks in float64."""

import csv
import io
import json
from copy import deepcopy
from statistics import fmean

import pytest
import torch

import explorer
from explorer.analyses.causes.compute import sweeps
from explorer.analyses.causes.compute.answers import causes
from explorer.analyses.causes.draw import causes_panel, ranking_panel
from explorer.analyses.causes.question import AskCauses
from explorer.drawing.export.data import data_of
from explorer.errors import Unavailable
from explorer.models.devices import memory
from explorer.records.inputs import Given, Prompt
from explorer.runtime import jobs
from tests.support import tiny
from tests.support.stand_ins import NoBackward
from tests.support.tiny import SENTENCE, load

BASELINE = "When John and Mary went to the shops, Mary gave the bag to"
AIM = {"target": 7, "versus": 11, "position": 12}
STEP = 1e-3
# By family and kind: a block's path, and in it those of the attention's projection and of the MLP.
PATHS = {
    ("gpt2", None): ("transformer.h.{}", "attn.c_proj", "mlp"),
    ("llama", None): ("model.layers.{}", "self_attn.o_proj", "mlp"),
    ("bert", None): ("bert.encoder.layer.{}", "attention.output.dense", "output.dense"),
    ("t5", "encoder"): ("encoder.block.{}", "layer.0.SelfAttention.o", "layer.1.DenseReluDense"),
    ("t5", "decoder"): ("decoder.block.{}", "layer.0.SelfAttention.o", "layer.2.DenseReluDense"),
    ("t5", "cross"): ("decoder.block.{}", "layer.1.EncDecAttention.o", None),
}


def slope(hf, family, effect, measure, own, source=None):
    """Of the measure, as one part of the run of `own` moves towards zero, or towards that of `source`."""
    block, projection, mlp = PATHS[family, effect.kind]
    path = ".".join(filter(None, (block.format(effect.layer), {"head": projection, "mlp": mlp}.get(effect.part))))
    module, kept = hf.get_submodule(path), []
    columns = slice(effect.head * 8, effect.head * 8 + 8) if effect.part == "head" else slice(None)
    where = 0, slice(None) if effect.position is None else effect.position, columns

    def run(inputs, change):
        if effect.part == "head":
            hook = module.register_forward_pre_hook(lambda _, args: change(args[0][where]))
        else:
            hook = module.register_forward_hook(lambda *call: change(_first(call[2])[where]))
        with hook, torch.no_grad():
            return float(measure(hf(**inputs).logits))

    def moved(step):
        def change(values):
            values += step * ((kept[0] if source else 0) - values)

        return run(own, change)

    if source:
        run(source, lambda values: kept.append(values.clone()))
    return (moved(STEP) - moved(-STEP)) / (2 * STEP)


def _first(output):
    return output if torch.is_tensor(output) else output[0]


def check(model, family, record, measure, baseline=None, hf=None):
    def inputs(text):
        decoder = {"decoder_input_ids": torch.tensor([[0]])} if family == "t5" else {}
        return {"input_ids": model.tokenizer(text, return_tensors="pt")["input_ids"], **decoder}

    runs = [inputs(text) for text in (baseline, SENTENCE) if text]
    hf = deepcopy(hf or model.hf).double()
    expected = [slope(hf, family, effect, measure, *runs) for effect in record.effects]
    largest = max(map(abs, expected))
    assert record.is_estimate and largest > 1e-5
    # Some norms are computed in float32 whatever the model's dtype.
    assert [effect.value for effect in record.effects] == pytest.approx(expected, abs=largest / 100)


def difference(logits):
    return logits[0, 12, 7] - logits[0, 12, 11]


def as_the_app_sees(run, method, **options):
    question = AskCauses(run.id, method, given=Given(Prompt(SENTENCE)), **options)
    return list(filter(None, causes(run.recorded, question)))


@pytest.mark.parametrize("baseline", [None, BASELINE], ids=["ablation", "patching"])
@pytest.mark.parametrize("family", ["gpt2", "llama", "bert", "t5"])
def test_an_estimate_is_the_slope_towards_the_change(family, baseline):
    model, at = load(family), 0 if family == "t5" else 12
    record = model.run(SENTENCE).causes(target=7, position=None if at == 0 else at, baseline=baseline, estimate=True)
    assert record.method == ("patching" if baseline else "ablation")
    check(model, family, record, lambda logits: logits[0, at].log_softmax(0)[7], baseline)
    assert all(parameter.grad is None and parameter.requires_grad for parameter in model.hf.parameters())
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in model.hf.modules())


def test_a_classifier_has_one():
    model = load("bert", head="BertForSequenceClassification")
    record = model.run(SENTENCE).causes(target=1, metric="prob", estimate=True)
    check(model, "bert", record, lambda logits: logits[0].softmax(0)[1])


def test_a_head_that_is_off_passes_no_gradient():
    model, pruned = load("llama"), tiny.model("llama")
    pruned.model.layers[1].self_attn.o_proj.weight.data[:, 16:24] = 0
    record = model.run(SENTENCE, ablate="1.2").causes(baseline=BASELINE, estimate=True, **AIM)
    check(model, "llama", record, difference, BASELINE, pruned)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_gives_the_slope_of_its_weights(dtype):
    model = explorer.load(tiny.model("gpt2").to(dtype), tiny.byte_level_tokenizer())
    check(model, "gpt2", model.run(SENTENCE).causes(baseline=BASELINE, estimate=True, **AIM), difference, BASELINE)


def test_offloaded_weights_give_the_same(folder_of):
    models = (explorer.load(folder_of("llama"), max_memory=limit) for limit in (None, "cpu=1kB"))
    held, offloaded = (model.run(SENTENCE).causes(baseline=BASELINE, estimate=True).effects for model in models)
    assert [one.value for one in offloaded] == pytest.approx([one.value for one in held], abs=1e-5)


def test_many_prompts_give_the_mean_estimate():
    model, texts = load("gpt2"), [SENTENCE, "Hello, my dog is cute"]
    record = model.causes(None, [{"text": text, "target": " Mary"} for text in texts], estimate=True)
    values = [model.run(text).causes(target=" Mary", estimate=True).effects[3].value for text in texts]
    assert record.effects[3].value == pytest.approx(fmean(values))
    assert all(effect.is_estimate for effect in record.effects) and not record.is_partial
    assert sum("marks an estimate" in note for note in record.notes) == 1


def test_a_result_is_exact_and_takes_no_gradient_unless_asked(monkeypatch):
    monkeypatch.delattr(torch.autograd, "grad")
    record = load("gpt2").run(SENTENCE).causes(baseline=BASELINE)
    assert all(effect.is_exact for effect in record.effects) and not record.is_estimate


def test_files_and_pictures_say_what_is_estimated():
    record = load("gpt2").run(SENTENCE).causes("ablation", estimate=True)
    data = json.loads(data_of(record, "json"))
    assert data["is_estimate"] and all(one["is_estimate"] and one["probability"] is None for one in data["effects"])
    rows = list(csv.DictReader(io.StringIO(data_of(record, "csv").decode("utf-8-sig"))))
    assert {row["is_estimate"] for row in rows} == {"True"} and "marks an estimate" in rows[0]["notes"]
    for width in (40, 80, 140):
        grid, bars = causes_panel(record, False, width, None, None), ranking_panel(record, False, width, None)
        grid, bars = ("".join(segment.text for line in panel for segment in line) for panel in (grid, bars))
        assert "ablation, estimated" in grid and grid.count("≈") == bars.count("≈") - 1 == 15


@pytest.mark.parametrize("options", [{}, {"baseline": BASELINE, "parts": "residual"}], ids=["ablation", "stream"])
@pytest.mark.parametrize("family", ["gpt2", "albert", "t5"])
def test_the_app_gets_the_estimate_then_the_largest_effects_then_all(family, options, monkeypatch):
    monkeypatch.setattr(jobs, "_SECONDS_BETWEEN_INSTALMENTS", 0)
    run, method = load(family).run(SENTENCE), "patching" if options else "ablation"
    options = options | {"position": None if family == "t5" else 12}
    first, second, *_, last = as_the_app_sees(run, method, **options)
    estimate, exact = (run.causes(method, estimate=estimate, **options) for estimate in (True, False))
    assert first.effects == estimate.effects and first.is_partial and second.is_partial

    cells = [one for one in first.effects if one.is_estimate and not one.is_whole_stream]
    largest = sorted(cells, key=lambda one: -abs(one.value))[: sweeps._LARGEST_FEW - 1]
    done = {one.place for one in second.effects if one.is_exact} & {one.place for one in cells}
    assert done >= {one.place for one in largest} and len(done) == sweeps._LARGEST_FEW
    assert any(one.layer == 0 and one.part != "head" for one in done)

    assert not last.is_partial and not last.has_estimates and last.notes == exact.notes
    assert [one.value for one in last.effects] == pytest.approx([one.value for one in exact.effects], abs=1e-5)


@pytest.mark.parametrize(
    ("family", "metric", "free", "reason"),
    [
        ("reformer", None, 1 << 40, "layers without a gradient"),
        ("gpt2", "kl", 1 << 40, "gradient of kl is zero"),
        ("gpt2", None, 1, "A gradient through 14 tokens needs"),
    ],
)
def test_without_a_gradient_the_app_sweeps_and_an_estimate_says_why_not(family, metric, free, reason, monkeypatch):
    run = load(family).run(SENTENCE)
    exact = run.causes("ablation", metric=metric)
    monkeypatch.setattr(memory, "free_memory", lambda _: free)
    with pytest.raises(Unavailable, match=f"{reason}.* So there is no estimate"):
        run.causes("ablation", metric=metric, estimate=True)
    seen = as_the_app_sees(run, "ablation", metric=metric)
    assert not any(record.has_estimates for record in seen) and seen[-1].notes == exact.notes
    assert [one.value for one in seen[-1].effects] == pytest.approx([one.value for one in exact.effects], abs=1e-5)


def test_a_kernel_without_a_backward_pass_gives_no_estimate():
    model = load("llama")
    projection = model.hf.model.layers[1].mlp.up_proj
    projection.forward = lambda values: NoBackward.apply(values, projection.weight)
    with pytest.raises(Unavailable, match=r"Linear has no backward pass.* So there is no estimate"):
        model.run(SENTENCE).causes(estimate=True)


def test_only_a_sweep_has_an_estimate():
    with pytest.raises(explorer.ExplorerError, match="Only ablation and patching have an estimate"):
        load("gpt2").run(SENTENCE).causes("saliency", estimate=True)
