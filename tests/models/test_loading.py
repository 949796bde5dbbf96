import json

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AttentionInterface

import explorer
from tests.support import tiny
from tests.support.tiny import SENTENCE


@pytest.mark.parametrize("family", [family for family in tiny.FAMILIES if family not in ("t5", "reformer")])
def test_a_saved_model_runs_as_it_did_before_saving(folder_of, family):
    loaded = explorer.load(folder_of(family))
    with torch.no_grad():
        logits = loaded.hf(loaded.tokenizer(SENTENCE, return_tensors="pt")["input_ids"]).logits
    torch.testing.assert_close(logits, tiny.reference(family, SENTENCE).logits, atol=1e-4, rtol=0)
    assert loaded.loaded.notes == ()


def test_the_tree_needs_no_weights_and_counts_tied_ones_once(tmp_path):
    (tiny.save(tmp_path, "gpt2") / "model.safetensors").unlink()
    tree = tiny.outline_of(tmp_path).tree()
    width = tiny.WIDTH
    block = 12 * width**2 + 13 * width
    assert tree.parameters == (tiny.VOCABULARY + 64) * width + 3 * block + 2 * width
    assert tree.tied == {"lm_head.weight": "transformer.wte.weight"}
    with pytest.raises(explorer.ExplorerError, match=r"has no weights.*--random-weights"):
        explorer.load(tmp_path)


@pytest.mark.parametrize(("family", "limit"), [("gpt2", 64), ("bert", 64), ("roberta", 62), ("reformer", 32)])
def test_the_limit_is_what_the_model_really_takes(family, limit):
    model = explorer.load(tiny.model(family), tiny.tokenizer_for(family))
    text = " ".join([SENTENCE] * 6)
    with pytest.raises(explorer.ExplorerError, match=f"at most {limit}.*--truncate"):
        model.run(text)
    run = model.run(text, truncate=True)
    assert len(run.id.ids) == limit
    assert "left out" in run.predict(position=1).notes[0]
    with pytest.raises((IndexError, RuntimeError, ValueError)):
        model.hf(torch.full((1, limit + 1), 7))


def test_parameters_that_the_checkpoint_lacks_are_named_on_every_result(tmp_path):
    weights = tiny.save(tmp_path, "gpt2") / "model.safetensors"
    tensors = {name: tensor.clone() for name, tensor in load_file(weights).items() if "h.1.mlp.c_fc.weight" not in name}
    save_file(tensors, weights)
    model = explorer.load(tmp_path)
    run = model.run(SENTENCE)
    for record in (model.tree(), run.predict(), run.attention(2, 0)):
        assert "random: transformer.h.1.mlp.c_fc.weight" in record.notes[0]
    assert model.hf.transformer.h[1].mlp.c_fc.weight.std().item() == pytest.approx(0.02, rel=0.1)


def test_a_half_precision_checkpoint_runs_in_float32_on_a_cpu(tmp_path):
    tiny.model("llama").to(torch.bfloat16).save_pretrained(tiny.save(tmp_path, "llama"))
    assert explorer.load(tmp_path).hf.dtype == torch.float32
    assert explorer.load(tmp_path, dtype="bfloat16").hf.dtype == torch.bfloat16


@pytest.mark.parametrize("removed", ["tokenizer*", "tokenizer.json"])
def test_no_vocabulary_is_made_up(tmp_path, removed):
    for file in tiny.save(tmp_path, "bert").glob(removed):
        file.unlink()
    with pytest.raises(explorer.ExplorerError, match=r"no tokenizer files.*--tokenizer"):
        explorer.load(tmp_path).run(SENTENCE)


def test_a_repositorys_own_code_is_not_run(tmp_path):
    config = {"model_type": "homemade", "auto_map": {"AutoConfig": "code.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "code.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(explorer.ExplorerError, match="--trust-remote-code"):
        explorer.load(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"device": "gpu"}, "isn't a device"), ({"device": "cuda:99"}, "no device cuda:99"), ({"dtype": "int3"}, "dtype")],
)
def test_a_bad_device_or_dtype_is_named(folder_of, options, message):
    with pytest.raises(explorer.ExplorerError, match=message):
        explorer.load(folder_of("gpt2"), **options)


def test_a_model_in_memory_is_left_as_it_was():
    hf = tiny.model("llama", "flex_attention", attention_dropout=0.5).train()
    hf.model.norm.eval()
    own_forward = hf.model.layers[0].forward = hf.model.layers[0].forward
    get_interface = AttentionInterface.get_interface
    expected = tiny.reference("llama", SENTENCE).attentions[2][0, 1]
    random_state = torch.get_rng_state()

    run = explorer.load(hf, tiny.byte_level_tokenizer()).run(SENTENCE)
    torch.testing.assert_close(torch.tensor(run.attention(2, 1).weights), expected, atol=1e-5, rtol=0)
    run.predict(position=2)

    assert (hf.training, hf.model.norm.training, hf.config._attn_implementation) == (True, False, "flex_attention")
    assert [vars(layer).get("forward") for layer in hf.model.layers] == [own_forward, None, None]
    assert not hf.lm_head._forward_pre_hooks
    assert AttentionInterface.get_interface is get_interface
    assert torch.equal(torch.get_rng_state(), random_state)


@pytest.mark.gpu
def test_a_gpu_gives_the_cpus_results(folder_of):
    run = explorer.load(folder_of("llama"), device="cuda").run(SENTENCE)
    expected = tiny.reference("llama", SENTENCE)
    torch.testing.assert_close(torch.tensor(run.logits()), expected.logits[0], atol=1e-3, rtol=0)
    torch.testing.assert_close(
        torch.tensor(run.attention(2, 1).weights), expected.attentions[2][0, 1], atol=1e-4, rtol=0
    )


@pytest.mark.gpu
@pytest.mark.parametrize("family", ["llama", "gpt_oss", "bloom", "t5", "reformer"])
def test_a_gpu_gives_the_cpus_heads_and_arithmetic(folder_of, family):
    """In layer 0, since Reformer's later layers hash with each device's own random numbers."""
    kind = "cross" if family == "t5" else None
    runs = [explorer.load(folder_of(family), device=device).run(SENTENCE) for device in ("cpu", "cuda")]
    for result in (
        lambda run: [head.entropy for head in run.heads(0, 0, kind=kind).heads[:2]],
        lambda run: run.attention(0, None, words=True, kind=kind).weights[0],
        lambda run: run.arithmetic(0, 1, 0, kind=kind).output,
    ):
        assert result(runs[1]) == pytest.approx(result(runs[0]), abs=1e-3)


@pytest.mark.gpu
@pytest.mark.parametrize("family", ["llama", "t5"])
def test_a_gpu_gives_the_cpus_outputs_causes_and_comparison(folder_of, family):
    models = [explorer.load(folder_of(family), device=device) for device in ("cpu", "cuda")]
    runs = [model.run(SENTENCE, decoder_text="Hello, my dog" if family == "t5" else None) for model in models]
    for result in (
        lambda run: run.score().surprisal[1:],
        lambda run: [step.probability for step in run.generate(5, top_k=5).steps],
        lambda run: [layer.entropy for layer in run.lens().layers],
        *(
            lambda run, way=way: [e.value for e in run.causes(way).effects]
            for way in ("direct", "ablation", "saliency")
        ),
    ):
        assert result(runs[1]) == pytest.approx(result(runs[0]), abs=1e-3)
    comparison = explorer.compare(*models, SENTENCE)
    assert {tensor.relative_change for tensor in comparison.tensors} == {0}
    assert comparison.shifts.similarity == pytest.approx(1, abs=1e-4)
