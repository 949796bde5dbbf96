import os
import signal

import psutil
import pytest

from explorer.app.actions import ACTIONS
from explorer.records.inputs import ModelSpec
from tests.support import tiny
from tests.support.programs import eventually
from tests.support.tiny import SENTENCE


def strongest(family, text, layer, head, position):
    return f"{tiny.reference(family, text).attentions[layer][0, head, position].max():.4f}"


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
async def test_all_four_views_share_the_cursor(opened, folder_of, size):
    async with opened(folder_of("gpt2"), size) as user:
        await user.sees("ready", "cpu float32", "GPT2Block", "32×96", SENTENCE)
        await user.press("2", "left", "h")
        await user.sees("token 11 · id", "Spells each word")
        await user.press("3", "]", "]", "]", ".")
        await user.sees("where ·the looks", "head 2.1", strongest("gpt2", SENTENCE, 2, 1, 11))
        await user.press("4")
        logits = tiny.reference("gpt2", SENTENCE).logits[0, 11]
        await user.sees("next token after ·the", f"{logits.max():.3f}", f"{logits.softmax(-1).max():.4f}")


async def test_typing_reruns_the_model(opened, folder_of):
    async with opened(folder_of("gpt2"), view="attention", hint="Look here.") as user:
        await user.sees("where ·to looks", "Look here.")
        await user.press("n")
        await user.sees("The text is empty")
        await user.press(*"Hello, my dog")
        await user.sees("where ·dog looks", strongest("gpt2", "Hello, my dog", 0, 0, -1), without="Look here.")
        await user.press("ctrl+j", "q", "enter", "2")
        await user.sees("dog ↵ q", "input_ids")


async def test_editing_the_text_keeps_the_cursor_on_its_word(opened, folder_of):
    async with opened(folder_of("bert"), text="john gave the bag", view="attention", position=2) as user:
        await user.sees("where gave looks")
        await user.press("i", "home", *"mary and ", "escape")
        await user.sees("token 4", "where gave looks", "mary and john")


async def test_a_masked_model_starts_at_the_mask_of_its_sample(opened, folder_of):
    async with opened(folder_of("bert"), view="predict") as user:
        await user.sees("The capital of France is [MASK].", "what stands at [MASK]")


async def test_the_tree_folds_and_pages(opened, folder_of):
    async with opened(folder_of("gpt2"), (80, 24)) as user:
        await user.sees("ready", "c_attn")
        await user.press(*"jjjjj", "enter")
        await user.sees("▸ h ×3", without="c_attn")
        await user.press("tab")
        await user.sees("path        transformer.h", "ModuleList")


async def test_a_long_text_runs_what_fits_and_marks_the_rest(opened, folder_of):
    text = " ".join(["john gave the bag"] * 20)
    async with opened(folder_of("bert"), text=text, view="attention") as user:
        await user.sees("64 tokens fit", "18 more are not run", "✂ 18 tokens not run", "where [SEP] looks")
        assert user.state.prompt.text == text


async def test_a_layer_out_of_range_says_so_and_a_key_mends_it(opened, folder_of):
    async with opened(folder_of("gpt2"), view="attention", layer=40) as user:
        await user.sees("There is no layer 40")
        await user.press("[")
        await user.sees("head 2.0")


async def test_attention_that_cant_be_exact_says_so_while_predictions_work(opened, folder_of):
    async with opened(folder_of("mamba"), view="attention") as user:
        await user.sees("Attention isn't available")
        await user.press("4")
        await user.sees("next token after")


async def test_an_unknown_model_keeps_the_text_for_the_next(opened, folder_of, hub, monkeypatch):
    for name, value in hub.env.items():
        monkeypatch.setenv(name, value)
    hub.repos["lab/tiny"] = folder_of("gpt2")
    async with opened("lab/typo", text="Hello, my dog", view="predict") as user:
        await user.sees("no folder named lab/typo", "Hello, my dog", "o to open")
        await user.press("o", *"lab/tiny", "enter")
        await user.sees("next token after ·dog")
        assert not psutil.pid_exists(user.worker.pid)


async def test_a_download_can_be_browsed_through_cancelled_and_retried(opened, folder_of, hub, monkeypatch):
    for name, value in hub.env.items():
        monkeypatch.setenv(name, value)
    hub.repos["lab/tiny"] = folder_of("gpt2")
    hub.stalled.set()
    async with opened("lab/tiny", (120, 30)) as user:
        await user.sees("downloading the weights · 0 B of 21", "GPT2Block", "14 tokens")
        assert eventually(lambda: list(hub.cache.rglob("*.incomplete")))
        await user.press("4", "escape")
        await user.sees("was cancelled", "r to load it again")
        assert eventually(lambda: not psutil.pid_exists(user.worker.pid))
        assert not list(hub.cache.rglob("*.incomplete"))
        hub.stalled.clear()
        await user.press("r")
        await user.sees("next token after ·to")


async def test_a_run_can_be_cancelled_while_the_old_picture_says_that_it_is_old(opened, tmp_path):
    slow = tiny.save(tmp_path, "gpt2", n_layer=60, n_positions=8192)
    async with opened(slow, text="John", view="predict") as user:
        await user.sees("next token after")
        user.pilot.app.main.query_one("#editor").insert(" gave" * 8000)
        await user.sees("earlier text", "running", "8,0", without="ready")
        await user.press("escape")
        await user.sees("The run was cancelled")
        await user.press("n", *"Hello, my")
        await user.sees("next token after ·my")


async def test_the_tree_doesnt_hide_why_the_model_failed(opened, folder_of):
    spec = ModelSpec(str(folder_of("gpt2")), device="cuda:99")
    async with opened(spec, (80, 24)) as user:
        await user.sees("c_attn", "finds no device cuda:99", "r retry")


async def test_editing_keeps_every_character(opened, folder_of):
    text = "one\ftwo\u2028three\x85four\rfive\nsix"
    async with opened(folder_of("gpt2"), text=text) as user:
        await user.sees("one␌two")
        await user.press("i", "x")
        await user.sees("ready", "sixx")
        assert user.state.prompt.text == text + "x"


async def test_a_killed_worker_is_reported_and_one_key_reloads(opened, folder_of):
    async with opened(folder_of("gpt2"), text="Hello, my dog", view="predict", position=1) as user:
        await user.sees("next token after ,")
        os.kill(user.worker.pid, signal.SIGKILL)
        await user.sees("was killed", "Hello, my dog")
        await user.press("r")
        await user.sees("next token after ,")


async def test_help_and_the_palette_come_from_the_table_of_actions(opened):
    async with opened(None, (80, 90)) as user:
        await user.sees("open a model")
        await user.press("escape", "?")
        await user.sees(*(action.title for action in ACTIONS))
        await user.press("escape", "ctrl+p", *"predict")
        await user.sees("Predict view", without="Tokens view")
        await user.press("enter")
        await user.sees("╭─ predict", "No model is open")


async def test_any_size_can_be_drawn(opened, folder_of):
    async with opened(folder_of("gpt2"), view="attention") as user:
        await user.sees("where ·to looks")
        for size in ((1, 1), (20, 6), (50, 14), (250, 70)):
            await user.pilot.resize_terminal(*size)
            await user.press(*"1243", "tab", "j")
        await user.sees("·to → ", "where ·to looks")
