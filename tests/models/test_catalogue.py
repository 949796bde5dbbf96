from explorer.models.checkpoint import catalogue
from tests.support.programs import as_json


def test_cached_models_are_listed_with_their_size(hub, folder_of, monkeypatch):
    hub.repos["lab/tiny"] = folder_of("gpt2")
    as_json("predict", "lab/tiny", "John", env=hub.env)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", hub.env["HF_HUB_CACHE"])
    assert catalogue.cached_models() == {"lab/tiny": sum(file.stat().st_size for file in folder_of("gpt2").iterdir())}


def test_recent_models_are_private_newest_first_and_survive_a_damaged_file(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_state_path", lambda _: tmp_path)
    (tmp_path / "recent.json").write_text("{")
    for name in ("lab/a", "lab/b", "lab/a"):
        catalogue.remember(name)
    assert catalogue.recent_models() == ["lab/a", "lab/b"]
    assert (tmp_path / "recent.json").stat().st_mode & 0o077 == 0
