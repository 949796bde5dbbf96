import gc
from types import SimpleNamespace

import numpy as np
import pynvml
import pytest
import torch
from torch.multiprocessing.reductions import StorageWeakRef

import explorer
from explorer import own_files
from explorer.models.devices import container, gpus, memory, placement, spreading
from explorer.models.devices.gpus import Gpu
from explorer.models.devices.placement import Size
from explorer.records.inputs import ModelSpec
from explorer.records.max_memory import max_memory_in
from tests.support import tiny
from tests.support.programs import refusal
from tests.support.tiny import SENTENCE

GB = 10**9


def billions(count):
    return Size(count * GB, GB, torch.bfloat16)


@pytest.fixture
def place(monkeypatch):
    """On a machine with these cards of 80 GB, each given by what others hold of it."""

    def on(used, size, free=100, disk=500, beside_float32=False, **options):
        cards = [Gpu(number, 80 * GB, (80 - taken) * GB, taken > 0) for number, taken in enumerate(used)]
        monkeypatch.setattr(gpus, "count", lambda: len(cards))
        monkeypatch.setattr(gpus, "read", cards.__getitem__)
        monkeypatch.setattr(container, "free_memory", lambda: free * GB)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        return placement.place(ModelSpec("lab/big", **options), size, disk * GB, beside_float32)

    return on


@pytest.mark.parametrize(
    ("used", "size", "places"),
    [
        ((60, 10, 30), 7, [1]),
        ((10, 0, 0, 0), 50, [1, 2, "cpu", "disk"]),
        ((10, 0), 50, [1, "cpu", "disk"]),
        ((50, 40), 30, [1, "cpu", "disk"]),
    ],
)
def test_the_freest_gpu_is_taken_and_then_only_idle_ones(place, used, size, places):
    placed = place(used, billions(size))
    assert (list(placed.shares), placed.dtype) == (places, torch.bfloat16)


@pytest.mark.parametrize(
    ("used", "size", "options", "dtype"),
    [
        (0, 6, {}, torch.float32),
        (0, 7, {}, torch.bfloat16),
        (30, 4, {}, torch.float32),
        (40, 4, {}, torch.bfloat16),
        (0, 4, {"max_memory": "0=10GB"}, torch.bfloat16),
        (0, 1, {"dtype": "float16"}, torch.float16),
    ],
)
def test_a_gpu_has_float32_where_that_takes_at_most_a_third_of_what_is_free(place, used, size, options, dtype):
    placed = place((used,), billions(size), **options)
    assert (list(placed.shares), placed.dtype) == ([0], dtype)


def test_a_model_that_is_compared_with_one_in_float32_gets_that_too_if_it_fits(place):
    dtypes = [place((24,), billions(size), beside_float32=True).dtype for size in (6, 15)]
    assert dtypes == [torch.float32, torch.bfloat16]


def test_someone_elses_gpu_keeps_a_tenth_free_whatever_the_share(place):
    assert place((60,), billions(30), max_memory="0=50GB,cpu=10GB").shares == {
        0: 12 * GB,
        "cpu": 10 * GB,
        "disk": 500 * GB,
    }


def test_a_small_idle_gpu_or_a_full_one_that_is_named_first_doesnt_displace_a_roomy_one(place):
    cards = [Gpu(0, 4 * GB, 4 * GB, False), Gpu(1, 80 * GB, 70 * GB, True)]
    assert list(placement._fewest(cards, 60 * GB)) == [1]
    assert next(iter(place((80, 0), billions(15), max_memory="0=40GB,1=40GB").shares)) == 1


def test_full_gpus_leave_the_model_on_the_cpu_and_say_so(place):
    placed = place((79, 75), billions(3))
    assert (list(placed.shares), placed.dtype) == (["cpu"], torch.float32) and "No GPU has room" in placed.notes[0]


def test_the_cpu_has_float32_where_it_fits_and_a_share_never_changes_the_dtype(place):
    assert place((), billions(7)).dtype == torch.float32
    halved = place((), billions(30))
    assert halved.dtype == torch.bfloat16 and "120.0 GB" in halved.notes[0]
    assert place((), billions(7), max_memory="cpu=20GB")[:2] == (torch.float32, {"cpu": 20 * GB, "disk": 500 * GB})


def test_a_model_that_fits_nowhere_is_refused_with_the_numbers(place):
    with pytest.raises(explorer.ExplorerError, match=r"1,342.0 GB in bfloat16.*68.0 GB on cuda:0.*500.0 GB on disk"):
        place((0,), billions(671))


def test_that_refusal_comes_before_the_download(folder_of, hub):
    hub.repos["lab/tiny"] = folder_of("llama")
    message = refusal("predict", "lab/tiny", SENTENCE, "--max-memory", "cpu=100kB,disk=0", env=hub.env)
    assert "needs 0.2" in message and "0.10 MB on cpu" in message and "model.safetensors" not in hub.downloads


def test_nvml_is_asked_by_uuid_and_cuda_not_at_all(monkeypatch):
    cards = {"GPU-b": SimpleNamespace(total=80 * GB, free=50 * GB, used=30 * GB)}
    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByUUID", cards.__getitem__)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetMemoryInfo", lambda card, version: card)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda number: SimpleNamespace(uuid="ba"[number]))
    monkeypatch.setattr(torch.cuda, "mem_get_info", None)
    for ours, is_shared in ((0, True), (20 * GB, True), (29.5 * GB, False)):
        monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _, ours=ours: ours)
        assert gpus.read(0) == Gpu(0, 80 * GB, 50 * GB, is_shared)


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step",
            {
                "job/step/memory.max": "max",
                "job/step/cpu.max": "max 100000",
                "job/memory.max": "5000",
                "job/memory.current": "4000",
                "job/memory.stat": "anon 3500\ninactive_file 300\nactive_file 200",
                "job/cpu.max": "150000 100000",
            },
        ),
        (
            "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a",
            {
                "memory/memory.limit_in_bytes": "5000",
                "memory/memory.usage_in_bytes": "4000",
                "memory/memory.stat": "total_inactive_file 500",
                "cpu,cpuacct/cpu.cfs_quota_us": "200000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
            },
        ),
    ],
)
def test_a_containers_limits_count(tmp_path, monkeypatch, membership, files):
    for name, content in (files | {"own": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    monkeypatch.setattr(container, "MEMBERSHIPS", tmp_path / "own")
    monkeypatch.setattr(container, "GROUPS", tmp_path)
    assert (container.free_memory(), container.core_limit()) == (1500, 2)


def test_a_text_too_long_for_the_cpus_memory_is_refused_before_it_runs(monkeypatch):
    monkeypatch.setattr(container, "free_memory", lambda: 200_000)
    model = tiny.load("llama")
    with pytest.raises(explorer.ExplorerError, match=r"About 43 tokens would fit"):
        model.run(ids=[5] * 60)
    assert model.run(SENTENCE).predict().positions


def test_shares_are_read_as_people_write_them():
    assert max_memory_in(" cuda:0=1.5GiB, 1:20G ,CPU = 64 gb,disk=0,") == {
        0: 3 << 29,
        1: 20 * GB,
        "cpu": 64 * GB,
        "disk": 0,
    }
    for text in ("20GB", "cpu=64", "ram=1GB", "cpu=1GB,cpu=2GB"):
        with pytest.raises(explorer.ExplorerError, match="--max-memory"):
            max_memory_in(text)


def test_blocks_fill_each_place_in_order_and_the_rest_stays_on_the_first():
    hf = tiny.model("llama", num_hidden_layers=12)
    block = sum(parameter.nbytes for parameter in hf.model.layers[0].parameters())
    rest = sum(parameter.nbytes for parameter in hf.parameters()) - 12 * block
    mapped = spreading.device_map(hf, {2: rest + 3 * block, 0: 4 * block, "cpu": block, "disk": GB})
    assert [mapped.pop(f"model.layers.{layer}") for layer in range(12)] == [2] * 2 + [0] * 4 + ["cpu"] + ["disk"] * 5
    assert set(mapped.values()) == {2} and {"model.embed_tokens", "model.norm", "lm_head"} <= set(mapped)


def results(model, text=SENTENCE, methods=("direct", "ablation", "saliency")):
    run, found = model.run(text), {}
    last = model.info().layers - 1
    asked = {
        "attention": lambda: run.attention(last, 1).weights,
        "logits": run.logits,
        "lens": lambda: [layer.candidates[0].logit for layer in run.lens().layers],
        "generation": lambda: [step.probability for step in run.generate(3).steps],
        "neighbours": lambda: [other.similarity for other in run.embedding(1).neighbours],
        "tensors": lambda: [model.tensor(tensor.name).deviation for tensor in model.tree().tensors[-12:-2]],
        **{method: lambda method=method: [e.value for e in run.causes(method).effects] for method in methods},
    }
    for name, ask in asked.items():
        try:
            found[name] = ask()
        except explorer.ExplorerError as error:
            found[name] = str(error)
    return found


def assert_same(offloaded, whole, tolerance=1e-5):
    for name, expected in whole.items():
        if isinstance(expected, str):
            assert offloaded[name] == expected
        else:
            np.testing.assert_allclose(offloaded[name], expected, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("family", ["gpt2", "bert", "t5", "gpt_oss", "mamba", "bloom", "reformer", "albert"])
def test_every_result_is_the_same_with_the_blocks_on_disk(tmp_path, family):
    hf = tiny.model(family)
    for name, parameter in hf.named_parameters():
        if name.endswith("bias"):
            parameter.data.normal_(0, 0.1)
    hf.save_pretrained(tmp_path)
    tiny.tokenizer_for(family).save_pretrained(tmp_path)
    offloaded, whole = explorer.load(tmp_path, max_memory={"cpu": "1kB"}), explorer.load(tmp_path)
    assert offloaded.info().device == "cpu+disk" and any(p.is_meta for p in offloaded.hf.parameters())
    assert_same(results(offloaded), results(whole))
    assert {tensor.relative_change for tensor in explorer.compare(whole, offloaded).tensors} == {0}


def test_smollm2_is_the_same_partly_on_disk(real_model):
    whole = real_model(name := "HuggingFaceTB/SmolLM2-135M-Instruct")
    offloaded = explorer.load(name, max_memory="cpu=500MB")
    assert {tensor.device for tensor in offloaded.tree().tensors} == {"cpu", "disk"}
    both = (results(model, "Paris is in", ["ablation"]) for model in (offloaded, whole))
    assert_same(*both, tolerance=1e-4)


@pytest.mark.parametrize("kind", ["adapter", "random"])
def test_weights_that_are_in_no_file_go_to_a_folder_that_is_removed(folder_of, tmp_path, monkeypatch, kind):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (abandoned := own_files.cache_folder() / "offload" / "killed").mkdir(parents=True)
    source, options = folder_of("llama"), {"random_weights": kind == "random"}
    if kind == "adapter":
        tiny.save_adapter(source := tmp_path / "adapter", folder_of("llama"), target_modules=["q_proj", "o_proj"])
    offloaded, whole = explorer.load(source, max_memory="cpu=1kB", **options), explorer.load(source, **options)
    assert_same(results(offloaded), results(whole))
    assert {tensor.relative_change for tensor in explorer.compare(whole, offloaded).tensors} == {0}
    assert not abandoned.exists() and list(abandoned.parent.iterdir())
    del offloaded
    gc.collect()
    assert not list(abandoned.parent.iterdir())


def test_a_gradient_keeps_no_offloaded_matrix_in_memory(folder_of):
    model, seen = explorer.load(folder_of("llama"), max_memory="cpu=1kB"), []
    model.hf.model.layers[0].mlp.up_proj.register_forward_pre_hook(
        lambda module, _: seen.append(StorageWeakRef(module.weight.untyped_storage()))
    )
    model.hf.lm_head.register_forward_hook(lambda *_: seen.append(seen[-1].expired()))
    model.run(SENTENCE).causes("saliency")
    assert seen[-1] is True


def test_weights_overwritten_in_place_stop_a_loaded_model_and_replaced_ones_dont(tmp_path):
    file = tiny.save(tmp_path, "gpt2") / "model.safetensors"
    model = explorer.load(tmp_path)
    before, content = model.run(SENTENCE).logits(), file.read_bytes()
    file.unlink()
    file.write_bytes(content[:-400] + bytes(400))
    np.testing.assert_array_equal(model.run(SENTENCE).logits(), before)
    run = explorer.load(tmp_path).run(SENTENCE)
    file.write_bytes(content[:100])
    with pytest.raises(explorer.ExplorerError, match="was overwritten"):
        run.lens()


@pytest.mark.gpu
def test_the_default_is_a_gpu_in_float32_and_nvml_agrees_with_cuda(tmp_path):
    tiny.model("llama").bfloat16().save_pretrained(tmp_path)
    hf = explorer.load(tmp_path).hf
    assert (hf.device.type, hf.dtype) == ("cuda", torch.float32)
    assert gpus._from_nvml(hf.device.index)[1] == pytest.approx(torch.cuda.mem_get_info(hf.device)[0], abs=GB)


@pytest.mark.gpu
@pytest.mark.parametrize("shares", ["0=200kB,cpu=1GB", "0=200kB,cpu=1kB", "0=200kB,1=1GB"])
def test_a_model_spread_from_a_gpu_gives_the_cpus_results(tmp_path, shares):
    if "1=" in shares and torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    folder = tiny.save(tmp_path, "llama", num_hidden_layers=6)
    spread = explorer.load(folder, max_memory=shares)
    assert "+" in spread.info().device
    assert_same(results(spread), results(explorer.load(folder, device="cpu")), tolerance=1e-3)


@pytest.mark.gpu
def test_a_full_gpu_is_a_message_and_its_memory_comes_back(tmp_path):
    model = explorer.load(tiny.save(tmp_path, "llama", intermediate_size=20_000, max_position_embeddings=50_000))
    model.run(SENTENCE)
    memory.release()
    device, held = model.hf.device, memory.in_use()
    torch.cuda.set_per_process_memory_fraction((held + GB // 2) / gpus.read(device.index).total, device)
    try:
        with pytest.raises(explorer.ExplorerError, match="isn't enough free memory"):
            model.run(ids=[5] * 50_000)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0, device)
    assert model.run(SENTENCE).causes("ablation").effects
    gc.collect()
    memory.release()
    assert memory.in_use() < held + GB // 10


def test_a_model_prepared_for_mixed_precision_runs_in_its_own_dtype():
    from accelerate.utils import convert_outputs_to_fp32

    hf = tiny.model("llama")
    hf._original_forward = hf.forward
    hf.forward = wrapped = convert_outputs_to_fp32(torch.autocast("cpu", torch.bfloat16)(hf.forward))
    assert_same(results(explorer.load(hf, tiny.tokenizer_for("llama"))), results(tiny.load("llama")))
    assert hf.forward is wrapped
