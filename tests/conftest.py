import os
from functools import cache
from tempfile import TemporaryDirectory

import httpx2
import huggingface_hub
import pytest
import torch

import explorer
from explorer.models.devices import gpus
from tests.support import tiny
from tests.support.hub import FakeHub


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "real_model" in item.fixturenames:
            item.add_marker("slow")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """The product's own files go to a scratch folder. The models' cache stays where it is."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", huggingface_hub.constants.HF_HOME)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        patch.setenv("OMP_NUM_THREADS", "1")  # two tests run at once
        patch.delenv("COLORFGBG", raising=False)
        torch.set_num_threads(1)
        # A socket's path must be short.
        with TemporaryDirectory(dir="/tmp") as sockets:
            patch.setenv("EXPLORER_SOCKETS", sockets)
            yield


@pytest.fixture(autouse=True)
def _on_the_cpu(request, monkeypatch, tmp_path_factory):
    """Unless the test is about a GPU. Each test also starts with nothing to resume."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    if "gpu" not in request.keywords:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
        monkeypatch.setattr(gpus, "count", lambda: 0)
    elif not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")


@pytest.fixture(scope="session")
def folder_of(tmp_path_factory):
    """A saved tiny model of a family. Tests share it, so one that changes files saves its own."""
    return cache(lambda family: tiny.save(tmp_path_factory.mktemp(family), family))


@pytest.fixture
def hub(tmp_path):
    fake = FakeHub(tmp_path / "home")
    yield fake
    fake.close()


@pytest.fixture(scope="session")
def real_model():
    """Loads a published model. Outside CI, a hub that can't be reached skips the test."""

    def load(name):
        try:
            return explorer.load(name)
        except explorer.ExplorerError as error:
            unreachable = httpx2.TransportError | ConnectionError | huggingface_hub.errors.LocalEntryNotFoundError
            if isinstance(error.__cause__, unreachable) and not os.environ.get("CI"):
                pytest.skip(str(error))
            raise

    return load


@pytest.fixture(scope="session")
def real_tokenizer(real_model):
    return cache(lambda name: real_model(name).loaded.tokenizer)
