import logging
import time
from types import SimpleNamespace

import pytest
from huggingface_hub.utils._xet_progress_reporting import XetDownloadProgressReporter

from explorer.checkpoint.meter import metered_bar
from tests.support import tiny
from tests.support.programs import as_json, refusal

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
    assert {"name": "transformer.wpe.weight", "shape": [64, tiny.WIDTH], "dtype": "float32"} in tensors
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


def test_an_unknown_model_is_named(hub):
    assert "no folder named lab/typo" in refusal("tree", "lab/typo", env=hub.env)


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
