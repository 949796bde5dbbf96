"""Models that are huge, quantised, or not only for text."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import explorer
from benchmarks.script import peak_memory
from explorer import ExplorerError
from tests.support import tiny
from tests.support.programs import EXPLORER, command
from tests.support.tiny import SENTENCE

VISION = {"hidden_size": 64, "num_hidden_layers": 4, "num_attention_heads": 2, "intermediate_size": 256}
PATCHES = {"image_size": 16, "patch_size": 4}
TEXT = tiny.FAMILIES["llama"][1] | {"vocab_size": tiny.VOCABULARY, "bos_token_id": 0, "eos_token_id": 0}
ROPE = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [1, 1, 2]}}
WRAPPERS = {
    "Gemma3ForConditionalGeneration": {
        "text_config": TEXT,
        "vision_config": VISION | PATCHES,
        "mm_tokens_per_image": 4,
    },
    "LlavaForConditionalGeneration": {"text_config": TEXT, "vision_config": VISION | PATCHES},
    "Qwen2VLForConditionalGeneration": {
        "text_config": TEXT | ROPE,
        "vision_config": {"depth": 4, "embed_dim": 64, "hidden_size": tiny.WIDTH, "num_heads": 2},
    },
}
LLAMA_70B = {"hidden_size": 8192, "intermediate_size": 28672, "num_hidden_layers": 80, "vocab_size": 128256}


def quantise_config(folder, settings):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"quantization_config": settings}))
    return folder


@pytest.mark.parametrize(
    ("config", "billions"),
    [
        (LLAMA_70B | {"model_type": "llama", "num_attention_heads": 64, "num_key_value_heads": 8}, 70.6),
        ({"model_type": "deepseek_v3"}, 671.0),
    ],
)
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_huge_config_opens_in_under_a_gigabyte(tmp_path, config, billions):
    architecture = {"llama": "LlamaForCausalLM", "deepseek_v3": "DeepseekV3ForCausalLM"}[config["model_type"]]
    (tmp_path / "config.json").write_text(json.dumps(config | {"architectures": [architecture]}))
    with subprocess.Popen([*EXPLORER, "tree", tmp_path, "--json"], stdout=subprocess.PIPE) as process:
        # It waits here, with more to write than the pipe holds.
        printed, peak = process.stdout.read(1), peak_memory(process.pid)
        assert json.loads(printed + process.stdout.read())["parameters"] / 1e9 == pytest.approx(billions, abs=0.1)
    assert peak < 1000
    with pytest.raises(ExplorerError, match="GB of memory is free"):
        explorer.load(tmp_path, random_weights=True)


@pytest.mark.parametrize("name", WRAPPERS)
def test_a_multimodal_wrapper_runs_its_language_model(tmp_path, name):
    model_class = getattr(transformers, name)
    hf = model_class._from_config(model_class.config_class(**WRAPPERS[name]), attn_implementation="eager").eval()
    for parameter in hf.parameters():
        parameter.data.normal_(0, tiny.WIDTH**-0.5)
    hf.save_pretrained(tmp_path)
    tiny.byte_level_tokenizer().save_pretrained(tmp_path)
    run = explorer.load(tmp_path).run(SENTENCE)
    with torch.no_grad():
        expected = hf(input_ids=torch.tensor([run.id.ids]), output_attentions=True)
    np.testing.assert_allclose(run.logits(), expected.logits[0], atol=1e-4)
    np.testing.assert_allclose(run.attention(2, 3).weights, expected.attentions[2][0, 3], atol=1e-5)
    assert run.predict().task == "next-token"


@pytest.mark.parametrize(
    ("name", "settings", "takes"),
    [
        ("ViTModel", VISION | PATCHES, "pixel_values"),
        ("Wav2Vec2Model", VISION | {"conv_dim": [8] * 7}, "input_values"),
    ],
)
def test_a_model_for_images_or_sound_can_be_looked_at_and_says_why_it_reads_no_text(tmp_path, name, settings, takes):
    model_class = getattr(transformers, name)
    hf = model_class(model_class.config_class(**settings))
    hf.save_pretrained(tmp_path)
    model = explorer.load(tmp_path)
    first, parameter = next(hf.named_parameters())
    assert model.tensor(first).maximum == parameter.max().item()
    with pytest.raises(ExplorerError, match=f"takes {takes}, not a text"):
        model.run(SENTENCE)
    assert f"takes {takes}" in command(tmp_path).stdout


@pytest.mark.parametrize(
    ("settings", "scheme", "message"),
    [
        ({"quant_method": "gptq", "bits": 4}, "gptq, 4-bit", "a package is missing.*(optimum|gptqmodel)"),
        ({"quant_method": "homemade"}, "homemade", "a scheme that transformers can't run"),
    ],
)
def test_a_quantised_checkpoint_has_its_true_count_and_says_why_it_cant_run(tmp_path, settings, scheme, message):
    tree = tiny.outline_of(quantise_config(tiny.save(tmp_path, "llama"), settings)).tree()
    assert (tree.quantisation, tree.parameters) == (scheme, tiny.model("llama").num_parameters())
    with pytest.raises(ExplorerError, match=message):
        explorer.load(tmp_path)


def test_an_fp8_checkpoint_runs_through_transformers_with_its_scales(tmp_path):
    file = tiny.save(tmp_path, "llama") / "model.safetensors"
    tensors = {name: tensor.clone() for name, tensor in load_file(file).items()}
    for name in [name for name in tensors if "_proj" in name]:
        tensors[f"{name}_scale_inv"] = torch.full([size // 16 for size in tensors[name].shape], 0.01)
        tensors[name] = (tensors[name] * 100).to(torch.float8_e4m3fn)
    save_file(tensors, file)
    model = explorer.load(quantise_config(tmp_path, {"quant_method": "fp8", "weight_block_size": [16, 16]}))
    assert model.tree().parameters == tiny.model("llama").num_parameters()
    assert model.tensor("model.layers.0.mlp.up_proj.weight").deviation == pytest.approx(tiny.WIDTH**-0.5, rel=0.1)
    expected = tiny.reference("llama", SENTENCE).attentions[0][0, 0]
    np.testing.assert_allclose(model.run(SENTENCE).attention(0, 0).weights, expected, atol=0.05)


def test_packed_bytes_are_never_shown_as_weights():
    packed, name = tiny.model("llama"), "model.layers.0.mlp.up_proj.weight"
    packed.model.layers[0].mlp.up_proj.weight = torch.nn.Parameter(torch.ones(768, 1, dtype=torch.uint8), False)
    packed.config.quantization_config = {"quant_method": "bitsandbytes", "load_in_4bit": True}
    model = explorer.load(packed, tiny.byte_level_tokenizer())
    assert model.tree().parameters == tiny.model("llama").num_parameters()
    listed = next(tensor for tensor in model.tree().tensors if tensor.name == name)
    assert (listed.shape, listed.dtype, listed.bytes) == ((48, 32), "packed", 768)
    with pytest.raises(ExplorerError, match="packed codes"):
        model.tensor(name)
