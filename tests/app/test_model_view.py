import psutil
import pytest

from explorer.models.checkpoint import catalogue
from explorer.records.inputs import ModelSpec
from tests.support import tiny
from tests.support.tiny import SENTENCE

WIDE = (160, 44)


async def find(user, query):
    await user.press("/", *query, "enter")


async def test_a_module_shows_its_run_and_a_tensor_its_values(opened, folder_of):
    hf, seen = tiny.model("gpt2"), []
    hf.transformer.h[2].mlp.act.register_forward_hook(lambda _, __, output: seen.append(output[0]))
    hf(tiny.byte_level_tokenizer()(SENTENCE, return_tensors="pt")["input_ids"])
    async with opened(folder_of("gpt2"), WIDE) as user:
        await user.sees("ready", "h ×3")
        await find(user, "h.2 gelu")
        await user.sees("1×14×128", f"{seen[0][13].norm():.4g} at ·to", f"{seen[0][13].abs().argmax()}:+")
        await user.press("left")
        await user.sees(f"{seen[0][12].norm():.4g} at ·bag")
        await find(user, "wte.weight")
        weight = hf.transformer.wte.weight
        await user.sees(f"{weight.min():.4g} to {weight.max():.4g}", "400×32 · float32 · cpu · 51 kB", "histogram")
        await user.sees("tied to     lm_head.weight")


async def test_opening_an_attention_module_moves_the_cursor_to_its_layer(opened, folder_of):
    async with opened(folder_of("gpt2")) as user:
        await user.sees("ready")
        await find(user, "h.2.attn")
        await user.press("enter", "3")
        await user.sees("head 2.0")


async def test_source_config_and_report_pages(opened, folder_of):
    async with opened(folder_of("gpt2"), (80, 24)) as user:
        await user.sees("ready")
        await find(user, "gpt2attention")
        await user.press("s")
        await user.sees("GPT2Attention · source", "def forward(", "modeling_gpt2.py", without="class GPT2Attention")
        await user.press(*"K" * 20)
        await user.sees("class GPT2Attention")
        await user.press("c", "J")
        await user.sees("3  default 12")
        await user.press("w")
        await user.sees("Random parameters  none", "BOS")
        await user.press("escape")
        await user.sees("╭─ modules")


async def test_one_key_jumps_to_the_first_nan(opened, tmp_path):
    hf = tiny.model("gpt2")
    hf.transformer.h[2].attn.c_proj.weight.data[3, 3] = float("nan")
    hf.save_pretrained(tiny.save(tmp_path, "gpt2"))
    async with opened(tmp_path, WIDE) as user:
        await user.sees("ready")
        await user.press("!")
        await user.sees("comes out of transformer.h.2.attn.c_proj", "path        transformer.h.2.attn.c_proj")
        await user.press("enter", "j")
        await user.sees("1 NaN")


async def test_without_a_tokenizer_the_weights_can_still_be_looked_at(opened, tmp_path):
    tiny.model("gpt2").save_pretrained(tmp_path)
    async with opened(tmp_path, WIDE) as user:
        await user.sees("ready")
        await find(user, "wpe.weight")
        await user.sees("standard deviation")
        await user.press("3")
        await user.sees("--tokenizer", "Press 1")


async def test_random_weights_are_named_in_every_view(opened, folder_of):
    async with opened(ModelSpec(str(folder_of("bert")), random_weights=True), (80, 24)) as user:
        for key, title in zip("1234", ("modules", "input_ids", "looks", "what stands at"), strict=True):
            await user.press(key)
            await user.sees(title, "random weights · ready", "The weights are random")
        await user.press("1")
        await find(user, "query.weight")
        await user.press("tab")
        await user.sees("histogram", "The weights are random")


async def test_a_large_download_waits_for_a_yes(opened, folder_of, hub, monkeypatch):
    for name, value in hub.env.items():
        monkeypatch.setenv(name, value)
    hub.repos["lab/tiny"], hub.claimed_size = folder_of("gpt2"), 2_100_000_000
    hub.stalled.set()
    async with opened("lab/tiny", WIDE) as user:
        await user.sees("a download of 2.1 GB", "Press d", "GPT2Block", "14 tokens")
        await user.press("s")
        await user.sees("def forward(")
        assert not list(hub.cache.rglob("*.incomplete"))
        await user.press("d")
        await user.sees("downloading the weights", without="Press d")


async def test_the_picker_completes_a_path_keeps_the_text_and_remembers(opened, tmp_path, folder_of, monkeypatch):
    tiny.save(tmp_path / "runs" / "모델 7", "bert")
    monkeypatch.chdir(tmp_path)
    async with opened(ModelSpec(str(folder_of("gpt2")), trust_remote_code=True), text="john [MASK]") as user:
        await user.sees("ready")
        await user.press("o", *"./r", "tab")
        await user.sees("7/", "model folder")
        await user.press("enter")
        await user.sees("BertForMaskedLM", "ready", "john [MASK]")
        assert not psutil.pid_exists(user.worker.pid)
        assert not user.state.model.trust_remote_code
        assert catalogue.recent_models()[:2] == [str(tmp_path / "runs" / "모델 7"), str(folder_of("gpt2"))]


@pytest.mark.parametrize(
    ("typed", "first"),
    [("gpt2", "openai-community/gpt2"), ("distil", "lab/distilgpt2"), ("lab/distil", "lab/distil")],
)
async def test_the_picker_filters_the_cache_and_puts_what_was_meant_first(opened, monkeypatch, typed, first):
    monkeypatch.setattr(catalogue, "recent_models", list)
    monkeypatch.setattr(catalogue, "cached_models", lambda: {"lab/distilgpt2": 353_000_000})
    async with opened(None) as user:
        await user.sees("cached, 353 MB", "google-bert/bert-base-uncased")
        await user.press(*typed, "tab")
        assert user.pilot.app.screen.field.value == first
        await user.sees(first, without="google-bert")
