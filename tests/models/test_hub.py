import errno
import logging
import time
from types import SimpleNamespace

import pytest
from huggingface_hub.utils._xet_progress_reporting import XetDownloadProgressReporter

from explorer.errors import ExplorerError
from explorer.models.checkpoint.hub import download
from explorer.models.checkpoint.meter import metered_bar
from tests.support import tiny
from tests.support.programs import as_json, refusal

pytestmark = pytest.mark.slow

SMALL = {"config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json"}


@pytest.fixture
def repo(hub, tmp_path):
    """A repository with its weights in several formats, as many have."""
    folder = hub.repos["lab/tiny"] = tiny.save(tmp_path / "repo", "gpt2")
    (folder / "onnx").mkdir()
    for name in ("pytorch_model.bin", "tf_model.h5", "README.md", "onnx/config.json"):
        (folder / name).write_text("never needed")
    return folder


def test_only_the_needed_files_are_downloaded_and_then_no_request_is_made(hub, repo):
    first = as_json("predict", "lab/tiny", "John", env=hub.env)
    assert hub.downloads == SMALL | {"model.safetensors"}
    hub.requests.clear()
    assert as_json("predict", "lab/tiny", "John", env=hub.env) == first
    assert hub.requests == []


def test_the_tree_and_the_tokens_download_no_weights(hub, repo):
    assert as_json("tree", "lab/tiny", env=hub.env)["architecture"] == "GPT2LMHeadModel"
    assert as_json("tokens", "lab/tiny", "John", env=hub.env)["decoded"] == "John"
    assert hub.downloads == SMALL


def test_stored_tensors_are_read_from_remote_headers(hub, repo):
    tensors = as_json("tree", "lab/tiny", "--stored", env=hub.env)["tensors"]
    assert ("transformer.wpe.weight", [64, 32], "float32") in [(t["name"], t["shape"], t["dtype"]) for t in tensors]
    assert not list(hub.cache.rglob("model.safetensors"))


def test_every_shard_is_downloaded(hub, repo):
    (repo / "model.safetensors").unlink()
    tiny.model("gpt2").save_pretrained(repo, max_shard_size="80KB")
    shards = {file.name for file in repo.glob("model*")}
    assert len(shards) > 3
    assert as_json("predict", "lab/tiny", "John", env=hub.env)["notes"] == []
    assert hub.downloads == SMALL | shards


def test_a_cache_that_holds_the_config_alone_is_completed(hub, repo):
    as_json("tree", "lab/tiny", "--stored", env=hub.env)
    for file in hub.cache.rglob("tokenizer*"):
        file.unlink()
    assert as_json("tokens", "lab/tiny", "John", env=hub.env)["decoded"] == "John"


def test_a_cache_that_autotokenizer_made_gets_its_generation_config_once(hub, repo):
    (repo / "generation_config.json").write_text('{"eos_token_id": [0, 7]}')
    as_json("tree", "lab/tiny", env=hub.env)
    next(hub.cache.rglob("generation_config.json")).unlink()
    offline = as_json("tree", "lab/tiny", env=hub.env | {"HF_HUB_OFFLINE": "1"})
    assert "may run past its stop token" in offline["notes"][0]
    record = as_json("generate", "lab/tiny", "John", "--max-new-tokens", "1", env=hub.env)
    assert (list(record["rules"]["stop_tokens"]), record["notes"]) == (["0", "7"], [])


def test_further_chat_templates_are_fetched_and_absent_files_asked_for_once(hub, repo):
    tokenizer = tiny.chat_tokenizer()
    tokenizer.chat_template = {"default": tokenizer.chat_template, "tool_use": "{{ tools[0].name }} is there"}
    tokenizer.save_pretrained(repo)
    (repo / "generation_config.json").unlink()
    conversation = b'{"messages": [{"role": "user", "content": "Hi"}], "tools": [{"name": "sky"}]}'
    assert as_json("tokens", "lab/tiny", "--messages", "-", stdin=conversation, env=hub.env)["text"] == "sky is there"
    hub.requests.clear()
    assert as_json("tree", "lab/tiny", env=hub.env)["notes"] == [] == hub.requests


def test_a_token_without_access_isnt_told_to_check_its_network(hub, repo):
    hub.repos["lab/forbidden"] = repo
    message = refusal("tree", "lab/forbidden", env=hub.env | {"HF_TOKEN": "hf_" + "a" * 30})
    assert "refuses your token access" in message and "network" not in message


def test_an_unknown_model_is_named(hub):
    assert "no folder named lab/typo" in refusal("tree", "lab/typo", env=hub.env)


@pytest.mark.parametrize(("repo_name", "message"), [("lab/gated", "is gated"), ("lab/private", "hf auth login")])
def test_a_repository_that_needs_a_login_says_so(hub, repo, repo_name, message):
    hub.repos["lab/gated"] = hub.repos["lab/private"] = repo
    assert message in refusal("tree", repo_name, env=hub.env)


def test_a_pasted_address_opens_its_model(hub, repo):
    tree = as_json("tree", "https://huggingface.co/lab/tiny/blob/main/config.json?x=1", env=hub.env)
    assert tree["architecture"] == "GPT2LMHeadModel"


def test_a_repository_of_gguf_files_is_named_and_not_downloaded(hub, tmp_path):
    (tmp_path / "model-q4.gguf").write_bytes(b"GGUF")
    hub.repos["lab/tiny"] = tmp_path
    assert "are GGUF" in refusal("tree", "lab/tiny", env=hub.env)
    assert hub.downloads == set()


def test_an_adapter_on_the_hub_brings_its_base(hub, repo, tmp_path):
    hub.repos["lab/lora"] = tmp_path / "lora"
    tiny.save_adapter(tmp_path / "lora", repo, base_name="lab/tiny", target_modules=["c_attn"], fan_in_fan_out=True)
    assert any("lora_A" in tensor["name"] for tensor in as_json("tree", "lab/lora", env=hub.env)["tensors"])
    assert not list(hub.cache.rglob("*.safetensors"))
    assert "base model lab/tiny" in as_json("predict", "lab/lora", "John", env=hub.env)["notes"][0]


@pytest.mark.parametrize(("size", "message"), [(10**18, "needs 1,000,000,000.0 GB"), (1, "The disk filled up")])
def test_a_full_disk_is_named_before_or_during_a_download(monkeypatch, size, message):
    def fetch(*_, dry_run=False, **__):
        if dry_run:
            return SimpleNamespace(file_size=size, will_download=True)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", fetch)
    with pytest.raises(ExplorerError, match=f"{message}.*HF_HOME"):
        download("lab/tiny", None, ["model.safetensors"], "the weights", print)


def test_no_network_is_named(hub):
    hub.close()
    assert "Can't reach 127.0.0.1" in refusal("tree", "lab/tiny", env=hub.env)


def test_offline_mode_is_named(hub):
    assert "HF_HUB_OFFLINE is set" in refusal("tree", "lab/tiny", env=hub.env | {"HF_HUB_OFFLINE": "1"})


def test_a_xet_download_counts_each_byte_once():
    reports = []
    bar = metered_bar("the weights", 1000, reports.append)
    rates = {"total_bytes_completion_rate": 1, "total_transfer_bytes_completion_rate": 1, "total_bytes": 1000}
    with XetDownloadProgressReporter(reconstruction_desc="", total=1000, log_level=logging.INFO, tqdm_class=bar) as xet:
        xet.update_progress(SimpleNamespace(total_bytes_completed=100, total_transfer_bytes_completed=200, **rates))
        time.sleep(0.25)
        xet.update_progress(SimpleNamespace(total_bytes_completed=100, total_transfer_bytes_completed=250, **rates))
    assert [(report.done_bytes, report.total_bytes) for report in reports] == [(0, 1000), (250, 1000)]
    assert reports[-1].seconds_left >= 0.75
