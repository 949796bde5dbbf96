"""Effects are held against plain loops with hooks, written for each architecture."""

from statistics import fmean, stdev

import numpy as np
import pytest
import torch

import explorer
from explorer.errors import Unavailable
from explorer.models.devices import memory
from tests.support import tiny
from tests.support.tiny import SENTENCE, load
from tests.sweep.building import IDS, build

BASELINE = "When John and Mary went to the shops, Mary gave the bag to"
AIM = {"target": 7, "versus": 11, "position": 12}
# A block's path, and in it those of the attention's projection and of the MLP.
PATHS = {
    "gpt2": ("transformer.h.{}", "attn.c_proj", "mlp"),
    "llama": ("model.layers.{}", "self_attn.o_proj", "mlp"),
    "bert": ("bert.encoder.layer.{}", "attention.output.dense", "output.dense"),
    "openai-gpt": ("transformer.h.{}", "attn.c_proj", "mlp"),
    "reformer": ("reformer.encoder.layers.{}", "attention.output.dense", "feed_forward"),
}


def metric_of(model, text):
    torch.manual_seed(0)
    with torch.no_grad():
        logits = model.hf(model.tokenizer(text, return_tensors="pt")["input_ids"]).logits[0, AIM["position"]]
    return float(logits[AIM["target"]] - logits[AIM["versus"]])


def by_hand(model, family, effect, text, source=None):
    """The metric with one part zeroed, or taken from the run of `source`."""
    block, projection, mlp = PATHS[family]
    path = ".".join(filter(None, (block.format(effect.layer), {"head": projection, "mlp": mlp}.get(effect.part))))
    module, kept = model.hf.get_submodule(path), []
    where = np.s_[..., effect.head * 8 : effect.head * 8 + 8] if effect.part == "head" else np.s_[:, effect.position]

    def change(values):
        if source and not kept:
            kept.append(values.clone())
        values[where] = kept[0][where] if source else 0

    if effect.part == "head":
        hook = module.register_forward_pre_hook(lambda _, args: change(args[0]))
    else:
        hook = module.register_forward_hook(lambda _, __, out: change(out if torch.is_tensor(out) else out[0]))
    with hook:
        return [metric_of(model, one) for one in (source, text) if one][-1]


@pytest.mark.parametrize("family", PATHS)
def test_ablation_equals_a_loop_with_hooks(family):
    model = load(family)
    record, intact = model.run(SENTENCE).causes("ablation", **AIM), metric_of(model, SENTENCE)
    heads = model.hf.config.num_attention_heads
    assert (record.metric, len(record.effects)) == (
        pytest.approx(intact, abs=1e-5),
        model.hf.config.num_hidden_layers * (heads + 1),
    )
    expected = [by_hand(model, family, effect, SENTENCE) - intact for effect in record.effects]
    assert [effect.value for effect in record.effects] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("family", ["gpt2", "llama", "bert"])
def test_patching_equals_a_loop_with_hooks_and_a_whole_stream_restores_the_answer(family):
    model = load(family)
    record, before = model.run(SENTENCE).causes("patching", baseline=BASELINE, **AIM), metric_of(model, BASELINE)
    expected = [by_hand(model, family, effect, BASELINE, SENTENCE) - before for effect in record.effects]
    assert [effect.value for effect in record.effects] == pytest.approx(expected, abs=1e-4)
    streams = [effect.value for effect in record.effects if effect.part == "residual" and effect.position is None]
    assert [record.baseline_metric + value for value in streams] == pytest.approx([record.metric] * 3, abs=1e-5)
    assert abs(record.metric - before) > 1e-3


def test_with_little_memory_each_part_runs_alone_and_gives_the_same(monkeypatch):
    model, batches = load("gpt2"), set()
    run = model.run(SENTENCE)
    expected = [effect.value for effect in run.causes("ablation").effects]
    monkeypatch.setattr(memory, "free_memory", lambda _: 1)
    model.hf.transformer.ln_f.register_forward_hook(lambda _, __, output: batches.add(len(output)))
    assert [effect.value for effect in run.causes("ablation").effects] == pytest.approx(expected, abs=1e-5)
    assert batches == {1}


def test_direct_effects_are_each_output_through_the_frozen_final_norm():
    model, seen = load("gpt2"), {}
    hf, at = model.hf, AIM["position"]
    for name, parameter in hf.named_parameters():
        parameter.data += torch.randn_like(parameter) / 10 * name.endswith("bias")
    effects = {(e.part, e.layer, e.head): e.value for e in model.run(SENTENCE).causes("direct", **AIM).effects}
    block, norm = hf.transformer.h[1], hf.transformer.ln_f
    block.attn.c_proj.register_forward_pre_hook(lambda _, args: seen.update(heads=args[0][0, at]))
    block.mlp.register_forward_hook(lambda _, __, output: seen.update(mlp=output[0, at]))
    norm.register_forward_pre_hook(lambda _, args: seen.update(scale=(args[0][0, at].var(correction=0) + 1e-5).sqrt()))
    metric = metric_of(model, SENTENCE)

    def logit(vector):
        direction = hf.lm_head.weight[AIM["target"]] - hf.lm_head.weight[AIM["versus"]]
        return float(((vector - vector.mean()) / seen["scale"] * norm.weight @ direction).detach())

    assert effects["head", 1, 2] == pytest.approx(
        logit(seen["heads"][16:24] @ block.attn.c_proj.weight[16:24]), abs=1e-5
    )
    assert effects["mlp", 1, None] == pytest.approx(logit(seen["mlp"]), abs=1e-5)
    assert sum(effects.values()) == pytest.approx(metric, abs=1e-5)


@pytest.mark.parametrize("model_type", ["gemma2", "olmo2", "granite", "mixtral", "t5"])
def test_direct_effects_add_up_where_a_sublayer_is_normalised_or_rescaled(model_type):
    run = explorer.load(build(model_type)[0], tiny.byte_level_tokenizer()).run(ids=IDS)
    record, logits = run.causes("direct", target=7, versus=11, position=0), run.logits(0)
    assert sum(effect.value for effect in record.effects) == pytest.approx(logits[7] - logits[11], abs=1e-4)
    assert [effect.value for effect in record.effects if effect.part == "bias"] == [0]


@pytest.mark.parametrize("family", ["bert", "openai-gpt"])
def test_a_post_norm_model_has_no_direct_effects_and_is_offered_ablation(family):
    with pytest.raises(Unavailable, match=r"normalises .* Try ablation"):
        load(family).run(SENTENCE).causes("direct", position=3)


@pytest.mark.parametrize("family", ["gpt2", "bert", "gpt_oss"])
def test_saliency_is_gradient_times_input_and_leaves_the_model_as_it_was(family):
    model = load(family)
    run, frozen = model.run(SENTENCE), model.hf.get_input_embeddings().weight.requires_grad_(False)
    values = [effect.value for effect in run.causes("saliency", **AIM).effects]
    run.causes("ablation", **AIM)
    assert all(p.grad is None and p.requires_grad == (p is not frozen) for p in model.hf.parameters())
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in model.hf.modules())
    vectors = frozen[torch.tensor([run.id.ids])].requires_grad_()
    logits = model.hf(inputs_embeds=vectors).logits[0, AIM["position"]]
    (logits[AIM["target"]] - logits[AIM["versus"]]).backward()
    assert values == pytest.approx((vectors.grad * vectors).sum(-1)[0].tolist(), abs=1e-5)


def test_a_head_that_is_off_is_off_in_every_answer():
    model = load("llama")
    intact, run = model.run(SENTENCE), model.run(SENTENCE, ablate="1.2")
    before, ids = intact.logits(13), torch.tensor([run.id.ids])
    ours = run.logits(), run.score().loss, run.generate(6, temperature=0.3).ids, run.predict().positions[0]
    np.testing.assert_allclose(intact.logits(13), before)
    model.hf.model.layers[1].self_attn.o_proj.weight.data[:, 16:24] = 0
    with torch.no_grad():
        expected = model.hf(ids, labels=ids)
    np.testing.assert_allclose(ours[0], expected.logits[0], atol=1e-5)
    assert ours[1] == pytest.approx(expected.loss.item(), abs=1e-5)
    assert ours[2] == model.run(SENTENCE).generate(6, temperature=0.3).ids
    best = ours[3].candidates[0]
    assert best.intact == pytest.approx(float(torch.tensor(before).softmax(0)[best.id]), abs=1e-6) != best.probability


def test_in_a_shared_block_a_head_is_off_in_one_layer_only():
    model, turns = load("albert"), []
    effect = next(e for e in model.run(SENTENCE).causes("ablation", **AIM).effects if (e.layer, e.head) == (1, 2))
    logits, intact = model.run(SENTENCE, ablate=[(1, 2)]).logits(AIM["position"]), metric_of(model, SENTENCE)

    def second_turn(_, args):
        turns.append(1)
        args[0][..., 16:24] *= len(turns) != 2

    model.hf.albert.encoder.albert_layer_groups[0].albert_layers[0].attention.dense.register_forward_pre_hook(
        second_turn
    )
    expected = metric_of(model, SENTENCE)
    assert (logits[7] - logits[11], intact + effect.value) == pytest.approx((expected, expected), abs=1e-5)


def test_a_label_is_a_target_by_its_name():
    model = load("bert", head="BertForSequenceClassification", id2label={0: "bad", 1: "good"})
    run = model.run(SENTENCE)
    assert run.causes("ablation", target="GOOD", versus="bad").metric == pytest.approx(np.diff(run.logits()[0])[0])
    with pytest.raises(explorer.ExplorerError, match="has no 'fine'"):
        run.causes("ablation", target="fine")


def test_mistakes_in_the_question_show_the_tokens():
    run = load("gpt2").run(SENTENCE)
    with pytest.raises(explorer.ExplorerError, match=r"isn't one token .* You may mean ' Mary'"):
        run.causes("direct", target="Mary")
    with pytest.raises(explorer.ExplorerError, match=r"The baseline has 2: When\| John"):
        run.causes("patching", baseline="When John")
    with pytest.raises(explorer.ExplorerError, match="There is no head 4"):
        load("gpt2").run(SENTENCE, ablate="0.4")


def test_many_prompts_give_the_mean_and_the_spread():
    model, texts = load("gpt2"), [SENTENCE, BASELINE, "Hello, my dog is cute"]
    record = model.causes("direct", [{"text": text, "target": " Mary"} for text in texts])
    values = [model.run(text).causes("direct", target=" Mary").effects[3].value for text in texts]
    assert (record.effects[3].value, record.effects[3].spread) == pytest.approx((fmean(values), stdev(values)))
