"""Everything that can be given as MODEL, and each way in which its files can be broken."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import explorer
from explorer import ExplorerError
from explorer.models.checkpoint.names import repository
from tests.support import tiny
from tests.support.programs import as_json, command
from tests.support.tiny import SENTENCE

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 548105171\n"


@pytest.fixture
def folder(tmp_path):
    return tiny.save(tmp_path / "내 모델 7", "gpt2")


def assert_is_the_tiny_model(model):
    np.testing.assert_allclose(model.run(SENTENCE).logits(), tiny.reference("gpt2", SENTENCE).logits[0], atol=1e-4)


def zeroed():
    return {name: torch.zeros_like(tensor) for name, tensor in tiny.model("gpt2").state_dict().items()}


def edit_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("gpt2", ("gpt2", None)),
        ("lab/tiny/", ("lab/tiny", None)),
        ("https://huggingface.co/lab/tiny", ("lab/tiny", None)),
        ("huggingface.co/gpt2/tree/main", ("gpt2", "main")),
        ("https://hf.co/lab/tiny/tree/v1.0/#readme", ("lab/tiny", "v1.0")),
        ("https://huggingface.co/lab/tiny/blob/refs%2Fpr%2F3/config.json", ("lab/tiny", "refs/pr/3")),
        ("https://huggingface.co/lab/tiny/resolve/abc/model.safetensors?download=true", ("lab/tiny", "abc")),
        ("https://huggingface.co/lab/tiny/discussions/4", ("lab/tiny", None)),
    ],
)
def test_hub_names_and_addresses(typed, expected):
    assert repository(typed, None) == expected


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("https://huggingface.co/datasets/squad", "isn't a model's page"),
        ("https://huggingface.co/lab/tiny/tree/main/checkpoint-5", "a folder inside"),
        ("https://huggingface.co/lab/tiny/blob/main/q4.gguf", "GGUF"),
    ],
)
def test_an_address_of_something_else_is_named(address, message):
    with pytest.raises(ExplorerError, match=message):
        repository(address, None)


@pytest.mark.parametrize("typed", ["{}", "./{}/", "~/{}", "{}/config.json", "{}/model.safetensors"])
def test_a_folder_opens_however_it_is_typed_and_is_never_written_to(folder, monkeypatch, typed):
    monkeypatch.chdir(folder.parent)
    monkeypatch.setenv("HOME", str(folder.parent))
    before = {path: path.stat().st_mtime_ns for path in (folder, *folder.rglob("*"))}
    assert_is_the_tiny_model(explorer.load(typed.format(folder.name)))
    assert {path: path.stat().st_mtime_ns for path in (folder, *folder.rglob("*"))} == before


def test_the_weights_file_that_was_named_is_the_one_that_loads(folder):
    (folder / "model.safetensors").rename(folder / "best.safetensors")
    torch.save(tiny.model("gpt2").state_dict(), folder / "pytorch_model.bin")
    save_file(zeroed(), folder / "model.safetensors")
    assert_is_the_tiny_model(explorer.load(folder / "best.safetensors"))
    assert_is_the_tiny_model(explorer.load(folder / "pytorch_model.bin"))
    assert not explorer.load(folder).run(SENTENCE).logits().any()


def test_shards_load_from_the_folder_or_from_one_of_them_and_a_missing_one_is_named(folder):
    (folder / "model.safetensors").unlink()
    tiny.model("gpt2").save_pretrained(folder, max_shard_size="80KB")
    shard = next(folder.glob("model-00002-*"))
    assert_is_the_tiny_model(explorer.load(folder))
    assert_is_the_tiny_model(explorer.load(shard))
    shard.unlink()
    with pytest.raises(ExplorerError, match=f"missing 1 of its .* shards, starting with {shard.name}"):
        explorer.load(folder)


def test_a_pickle_that_holds_code_is_refused_unrun(folder):
    class Payload:
        def __reduce__(self):
            return Path.touch, (folder / "ran",)

    (folder / "model.safetensors").unlink()
    torch.save(tiny.model("gpt2").state_dict() | {"extra": Payload()}, folder / "pytorch_model.bin")
    with pytest.raises(ExplorerError, match="more than tensors"):
        explorer.load(folder)
    assert not (folder / "ran").exists()


def test_a_trainer_folder_opens_its_final_model_or_else_its_latest_whole_checkpoint(tmp_path):
    tiny.byte_level_tokenizer().save_pretrained(tmp_path)
    for step in (900, 1000):
        tiny.model("gpt2").save_pretrained(tmp_path / f"checkpoint-{step}")
    save_file(zeroed(), tmp_path / "checkpoint-900" / "model.safetensors")
    model = explorer.load(tmp_path)
    assert_is_the_tiny_model(model)
    assert "latest checkpoint was opened: checkpoint-1000" in model.run("John").predict().notes[0]

    shutil.copytree(tmp_path / "checkpoint-1000", tmp_path / "checkpoint-1100")
    os.truncate(tmp_path / "checkpoint-1100" / "model.safetensors", 5000)
    assert "checkpoint-1100 is incomplete, so checkpoint-1000" in explorer.load(tmp_path).tree().notes[0]

    tiny.model("gpt2").save_pretrained(tmp_path)
    assert "the final model" in explorer.load(tmp_path).tree().notes[0]
    os.truncate(tmp_path / "model.safetensors", 5000)
    assert "incomplete or damaged, so checkpoint-1000" in explorer.load(tmp_path).tree().notes[0]


def test_random_weights_are_the_same_each_time_and_every_result_says_so(folder):
    (folder / "model.safetensors").unlink()
    model = explorer.load(folder, random_weights=True)
    run = model.run(SENTENCE)
    np.testing.assert_array_equal(run.logits(), explorer.load(folder, random_weights=True).run(SENTENCE).logits())
    results = [model.tree(), model.tokens("a"), model.tensor("lm_head.weight"), run.predict(), run.attention(0, 0)]
    for record in (*results, run.activity("transformer.h.0", 0)):
        assert "weights are random" in record.notes[0]


def test_another_models_tokenizer_can_be_named(folder, folder_of):
    for file in folder.glob("tokenizer*"):
        file.unlink()
    assert_is_the_tiny_model(explorer.load(folder, folder_of("llama")))
    assert as_json("tokens", folder, "Shops", "--tokenizer", folder_of("bert"))["decoded"] == "[CLS] shops [SEP]"


def test_a_tokenizer_too_large_for_its_model_is_named(tmp_path):
    with pytest.raises(ExplorerError, match="isn't this model's"):
        explorer.load(tiny.save(tmp_path, "gpt2", vocab_size=200)).run(SENTENCE)


def test_a_config_saved_with_a_byte_order_mark_opens(folder):
    (folder / "config.json").write_bytes(b"\xef\xbb\xbf" + (folder / "config.json").read_bytes())
    assert_is_the_tiny_model(explorer.load(folder))


def test_a_repositorys_own_code_runs_when_trusted(folder, tmp_path):
    (folder / "homemade.py").write_text(
        "import transformers\n"
        "class OwnConfig(transformers.GPT2Config): model_type = 'homemade'\n"
        "class OwnForCausalLM(transformers.GPT2LMHeadModel): config_class = OwnConfig\n"
    )
    auto_map = {"AutoConfig": "homemade.OwnConfig", "AutoModelForCausalLM": "homemade.OwnForCausalLM"}
    edit_config(folder, model_type="homemade", architectures=["OwnForCausalLM"], auto_map=auto_map)
    before = set(folder.rglob("*"))
    record = as_json("predict", folder, SENTENCE, "--trust-remote-code", env={"HF_MODULES_CACHE": str(tmp_path / "m")})
    assert record["positions"][0]["candidates"][0]["id"] == tiny.reference("gpt2", SENTENCE).logits[0, -1].argmax()
    assert set(folder.rglob("*")) == before


def as_other_format(suffix):
    return lambda folder: (folder / "model.safetensors").rename(folder / f"model{suffix}")


def as_cut_bin(folder):
    (folder / "model.safetensors").unlink()
    torch.save(tiny.model("gpt2").state_dict(), folder / "pytorch_model.bin")
    os.truncate(folder / "pytorch_model.bin", 9000)


BREAKAGES = {
    "pointer": (lambda f: (f / "model.safetensors").write_text(POINTER), r"LFS pointer \(71 bytes\).*git lfs pull"),
    "tokenizer pointer": (lambda f: (f / "tokenizer.json").write_text(POINTER), "tokenizer.json is a Git LFS pointer"),
    "cut": (lambda f: os.truncate(f / "model.safetensors", 9000), r"cut short or damaged \(9,000 bytes\)"),
    "cut bin": (as_cut_bin, "pytorch_model.bin is cut short"),
    "tokenizer json": (
        lambda f: (f / "tokenizer.json").write_text("{\n,"),
        "tokenizer.json isn't valid JSON at line 2",
    ),
    "shapes": (lambda f: edit_config(f, n_positions=99), r"wpe.weight is \[64, 32\] in the file and \[99, 32\]"),
    "gguf": (as_other_format(".gguf"), "are GGUF"),
    "onnx": (as_other_format(".onnx"), "are ONNX"),
}


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_broken_files_are_named_and_the_tree_still_shows(folder, breakage):
    damage, message = BREAKAGES[breakage]
    damage(folder)
    with pytest.raises(ExplorerError, match=message):
        explorer.load(folder).run(SENTENCE)
    assert tiny.outline_of(folder).tree().architecture == "GPT2LMHeadModel"


def test_a_config_with_fewer_layers_than_the_weights_is_pointed_out_on_results(folder):
    edit_config(folder, n_layer=2)
    assert (
        "blocks that the config leaves out, such as transformer.h.2"
        in explorer.load(folder).run("a").predict().notes[0]
    )


@pytest.mark.parametrize("content", ['{"eos_token_id": 0,}', '{"eos_token_id": "<|endoftext|>"}'])
def test_a_faulty_generation_config_is_reported_and_stops_nothing(folder, content):
    (folder / "generation_config.json").write_text(content)
    model = explorer.load(folder)
    assert_is_the_tiny_model(model)
    assert "isn't valid JSON" in " ".join(model.report.notes) or not model.report.special_tokens[1].agreed


def test_a_config_under_another_name_is_not_silently_replaced(folder):
    shutil.copy(folder / "config.json", folder / "config_v2.json")
    with pytest.raises(ExplorerError, match=r"config_v2\.json isn't config\.json"):
        explorer.load(folder / "config_v2.json")


def test_a_broken_config_names_its_line(folder):
    (folder / "config.json").write_text('{\n"model_type": "gpt2",\n}')
    with pytest.raises(ExplorerError, match=r"config\.json isn't valid JSON at line [23]"):
        explorer.load(folder)


def test_an_unknown_model_type_is_named_and_its_stored_tensors_still_show(folder):
    edit_config(folder, model_type="future")
    with pytest.raises(ExplorerError, match=r"doesn't know .* 'future'.*A newer release"):
        explorer.load(folder)
    assert "c_attn" in command("tree", folder, "--stored").stdout


@pytest.mark.parametrize("name", ["model.gguf", "model.onnx"])
def test_a_file_of_another_format_is_named(tmp_path, name):
    (tmp_path / name).touch()
    for given in (tmp_path, tmp_path / name):
        with pytest.raises(ExplorerError, match=name[-4:].upper()):
            explorer.load(given)
