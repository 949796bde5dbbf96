"""What goes wrong only on a GPU, each under a stand-in."""

import json
from types import SimpleNamespace

import pynvml
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from transformers.integrations import hub_kernels

import explorer
from explorer import scratch
from explorer.analyses.tokens.compute import embedding
from explorer.models.devices import gpus, offload, placement
from tests.support import tiny
from tests.support.programs import refusal
from tests.support.stand_ins import NoBackward, OnAppleGpu, fuse_norms
from tests.support.tiny import SENTENCE


def edit_config(folder, **changes):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))
    return folder


def save_fp8(folder):
    file = tiny.save(folder, "llama", intermediate_size=4096) / "model.safetensors"
    tensors = {name: tensor.clone() for name, tensor in load_file(file).items()}
    for name in [name for name in tensors if "_proj" in name]:
        tensors[f"{name}_scale_inv"] = torch.full([size // 16 for size in tensors[name].shape], 0.01)
        tensors[name] = (tensors[name] * 100).to(torch.float8_e4m3fn)
    save_file(tensors, file)
    return edit_config(folder, quantization_config={"quant_method": "fp8", "weight_block_size": [16, 16]})


@pytest.fixture
def fetched(monkeypatch):
    """The kernels that were asked for, on a machine that transformers takes for one with CUDA."""
    asked = []
    monkeypatch.setattr(hub_kernels, "get_device_type", lambda *_: "cuda")
    monkeypatch.setattr(hub_kernels, "get_kernel_hub", lambda name, **_: asked.append(name))
    monkeypatch.setattr(hub_kernels, "_kernels_kernelize", lambda *_, mode, **__: asked.append("every layer's"))
    return asked


@pytest.mark.parametrize("named", [None, "kernels-community/flash-attn2"])
def test_loading_fetches_no_kernel_even_one_that_the_config_names(tmp_path, fetched, named):
    model = explorer.load(edit_config(tiny.save(tmp_path, "llama"), attn_implementation=named))
    assert fetched == [] and model.run(SENTENCE).logits() == pytest.approx(tiny.load("llama").run(SENTENCE).logits())


def test_a_model_that_asks_for_a_kernel_as_it_is_built_gets_none(tmp_path, fetched, monkeypatch):
    from transformers.models.rwkv import modeling_rwkv

    config = transformers.RwkvConfig(vocab_size=tiny.VOCABULARY, hidden_size=16, num_hidden_layers=2)
    transformers.RwkvForCausalLM(config).save_pretrained(tmp_path)
    monkeypatch.setattr(modeling_rwkv, "is_ninja_available", lambda: True)
    monkeypatch.setattr(modeling_rwkv, "is_torch_cuda_available", lambda: True)
    assert explorer.load(tmp_path).tree().tensors and fetched == []


def test_fp8_needs_no_kernel_on_a_card_that_could_run_one(tmp_path, fetched, monkeypatch):
    from transformers.quantizers import quantizer_finegrained_fp8 as fp8

    cuda = SimpleNamespace(is_available=lambda: True, get_device_capability=lambda: (9, 0))
    monkeypatch.setattr(fp8, "torch", SimpleNamespace(**vars(torch) | {"cuda": cuda}))
    notes = explorer.load(save_fp8(tmp_path)).run(SENTENCE).predict().notes
    assert fetched == [] and "The quantised weights run dequantised, in float32." in notes


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_fused_norms_give_the_right_direct_effects_or_the_true_reason(dtype):
    def direct(hf):
        record = explorer.load(hf.to(dtype), tiny.byte_level_tokenizer()).run(SENTENCE).causes("direct", versus=3)
        return [effect.value for effect in record.effects]

    fused = fuse_norms(tiny.model("llama"), by_class=False)
    kernel = fused.model.norm.forward
    assert direct(fused) == pytest.approx(direct(tiny.model("llama")), abs=1e-6) and fused.model.norm.forward is kernel
    with pytest.raises(explorer.ExplorerError, match="its FusedRMSNorm is a fused kernel"):
        direct(fuse_norms(tiny.model("llama"), by_class=True))


@pytest.mark.parametrize(
    "kernel", [lambda values, weight: values.detach() @ weight.T, NoBackward.apply], ids=["detached", "no gradient"]
)
@pytest.mark.parametrize(("method", "path"), [("saliency", "self_attn.v_proj"), ("direct", "self_attn.o_proj")])
def test_a_kernel_without_a_backward_pass_is_named(kernel, method, path):
    model = tiny.load("llama")
    projection = model.hf.model.layers[1].get_submodule(path)
    projection.forward = lambda values: kernel(values, projection.weight)
    with pytest.raises(explorer.ExplorerError, match="Linear has no backward pass"):
        model.run(SENTENCE).causes(method)


@pytest.fixture
def lookups(monkeypatch):
    """Indices past a table, each of which would be a device-side assert."""
    wrong, original = [], torch.embedding

    def look_up(weight, indices, *more):
        wrong.extend(index for index in indices.flatten().tolist() if not 0 <= index < len(weight))
        return original(weight, indices, *more)

    monkeypatch.setattr(torch, "embedding", look_up)
    return wrong


def forcing(model, **settings):
    model.hf.generation_config.update(**settings)
    return model


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: tiny.load("t5", vocab_size=260).run("a", decoder_text=SENTENCE).score(), "decoder is given id"),
        (lambda: tiny.load("t5").run("a", continuation=[0, 400]).predict(), "decoder is given id 400"),
        (lambda: tiny.load("t5", vocab_size=260).run("a").endings([" John"]), "decoder is given id"),
        (lambda: tiny.load("t5", decoder_start_token_id=400).run("a"), "decoder is given id 400"),
        (lambda: tiny.load("bert", type_vocab_size=1).run("john", pair="mary"), "token_type_id 1"),
        (lambda: forcing(tiny.load("t5"), forced_bos_token_id=999).run("a").generate(2), "forced_bos_token_id is 999"),
    ],
    ids=["decoder text", "continuation", "ending", "start token", "segment", "forced token"],
)
def test_no_index_reaches_a_table_that_lacks_it(lookups, ask, message):
    with pytest.raises(explorer.ExplorerError, match=message):
        ask()
    assert lookups == []


def test_nor_does_a_position_that_the_model_makes_itself(lookups):
    hf = tiny.model("gpt2")
    hf.config.n_positions = 100
    with pytest.raises(explorer.ExplorerError, match="looks up row 69 of an embedding table that has 64"):
        explorer.load(hf, tiny.byte_level_tokenizer()).run(ids=[5] * 70)
    assert lookups == []


def test_a_model_that_is_dequantised_is_planned_at_what_it_then_holds(tmp_path, monkeypatch):
    planned, place = [], placement.place
    monkeypatch.setattr(placement, "place", lambda spec, size, *more: planned.append(size) or place(spec, size, *more))
    hf = explorer.load(save_fp8(tmp_path)).hf
    assert planned[-1].bytes_in(hf.dtype) == sum(parameter.nbytes for parameter in hf.parameters())
    assert "0.10 MB on cpu" in refusal("predict", tmp_path, SENTENCE, "--max-memory", "cpu=100kB,disk=0")


def test_experts_that_must_be_rewritten_to_be_offloaded_need_room_for_that(tmp_path, monkeypatch):
    settings = tiny.FAMILIES["llama"][1] | {"vocab_size": tiny.VOCABULARY, "num_local_experts": 4}
    transformers.MixtralForCausalLM(transformers.MixtralConfig(**settings)).bfloat16().save_pretrained(tmp_path / "moe")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    held = explorer.load(tmp_path / "moe", max_memory="cpu=1kB")
    written = sum(file.stat().st_size for file in (tmp_path / "cache").rglob("*.safetensors"))
    assert held.info().device == "cpu+disk" and written
    monkeypatch.setattr(scratch, "free_space", lambda: written - 1)
    with pytest.raises(explorer.ExplorerError, match="on disk"):
        explorer.load(tmp_path / "moe", max_memory="cpu=1kB")
    assert explorer.load(tiny.save(tmp_path / "dense", "llama"), max_memory="cpu=1kB").info().device == "cpu+disk"


@pytest.mark.parametrize(
    ("cause", "message"),
    [("device-side assert triggered", "can't use it again"), ("CUBLAS_STATUS_NOT_SUPPORTED", "failed on this text")],
)
def test_only_a_cuda_error_that_lasts_asks_for_a_new_process(cause, message):
    def fail(*_):
        raise RuntimeError(f"CUDA error: {cause}")

    (model := tiny.load("gpt2")).hf.lm_head.register_forward_hook(fail)
    with pytest.raises(explorer.ExplorerError, match=message):
        model.run(SENTENCE)


@pytest.fixture
def a_v100(monkeypatch):
    """NVML sees it, with a driver for CUDA 12.4."""
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    answers = {"Init": None, "DeviceGetHandleByIndex": 0, "DeviceGetName": "Tesla V100"}
    answers |= {"SystemGetDriverVersion": "550.54", "SystemGetCudaDriverVersion": 12040}
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", lambda *_, answer=answer: answer)


@pytest.mark.parametrize(
    ("cuda", "count", "reason"),
    [
        (None, 0, "was built without CUDA"),
        ("13.0", 0, "needs CUDA 13.0, and driver 550.54 goes up to 12.4"),
        ("12.8", 1, "has no code for the Tesla V100 .compute capability 7.0"),
    ],
)
def test_a_gpu_that_cant_be_used_is_explained(folder_of, a_v100, monkeypatch, cuda, count, reason):
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setattr(gpus, "count", lambda: count)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "compute_120"] * count)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 0))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Tesla V100")
    (note,) = explorer.load(folder_of("gpt2")).run(SENTENCE).predict().notes
    with pytest.raises(explorer.ExplorerError, match=reason) as refused:
        explorer.load(folder_of("gpt2"), device="cuda")
    assert note == f"This runs on the CPU. {str(refused.value).removesuffix(' Or use --device cpu.')}"
    assert explorer.load(folder_of("gpt2"), device="cpu").loaded.notes == ()


def test_a_comparison_asks_apples_gpu_for_no_float64(monkeypatch):
    models = tiny.load("gpt2"), tiny.load("gpt2", activation_function="relu")
    expected = explorer.compare(*models, SENTENCE).shifts.similarity
    for module, name in ((offload, "values_of"), (embedding, "hidden_states")):
        read = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *args, read=read: read(*args).as_subclass(OnAppleGpu))
    comparison = explorer.compare(*models, SENTENCE)
    assert {tensor.distance for tensor in comparison.tensors} == {0} and (
        comparison.shifts.similarity == expected
    ).all()


@pytest.mark.gpu
def test_on_a_gpu_a_wrong_index_leaves_the_process_usable(tmp_path):
    model = explorer.load(tiny.save(tmp_path, "t5", vocab_size=260))
    with pytest.raises(explorer.ExplorerError, match="decoder is given id"):
        model.run("a", decoder_text=SENTENCE).score()
    assert model.hf.device.type == "cuda" and not model.hf.use_kernels and model.run("a").predict().positions


@pytest.mark.gpu
def test_on_a_gpu_fp8_gives_the_cpus_logits(tmp_path):
    ours, theirs = (explorer.load(save_fp8(tmp_path), device=name).run(SENTENCE).logits() for name in ("cuda", "cpu"))
    assert ours == pytest.approx(theirs, abs=1e-3)
