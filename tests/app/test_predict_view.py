import pytest
import torch

import explorer
from explorer.records.inputs import Prompt, Sampling
from explorer.records.questions import AskOutputText
from tests.support import tiny
from tests.support.tiny import SENTENCE


async def test_masking_filling_and_undoing(opened, folder_of):
    async with opened(folder_of("bert"), (130, 30), "John gave the [MASK].", view="predict") as user:
        await user.sees("what stands at [MASK] · position 4")
        await user.press("h", "h", "m")
        await user.sees("John [MASK] the [MASK].", "2 masks", "[MASK] · position 2")
        await user.press("}")
        await user.sees("[MASK] · position 4")
        candidates = tiny.load("bert").run("John [MASK] the [MASK].").predict(100, 4).positions[0].candidates
        word = next(candidate for candidate in candidates if candidate.text.isalpha())
        await user.press(*"j" * (word.rank - 1), "enter")
        await user.sees(f"John [MASK] the {word.text}.", f"what stands at {word.text} · position 4")
        await user.press("u", "u")
        await user.sees("John gave the [MASK].", "what stands at gave")
        await user.press("m")
        await user.sees("2 masks")
        await user.press("i", "!", "enter", "u")
        await user.sees("John [MASK] the [MASK].!", without="undo")


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
async def test_generating_walking_back_and_branching(opened, folder_of, size):
    model = tiny.load("gpt2")
    expected = model.run(SENTENCE).generate(8, temperature=1, seed=5)
    async with opened(folder_of("gpt2"), size, view="predict") as user:
        await user.sees("next token after ·to")
        await user.press("S", "1", "tab", "tab", "tab", "5", "tab", "x", "enter")
        await user.sees("'x' isn't a whole number")
        await user.press("backspace", "5", "enter", "space", "space", "space", "g")
        await user.sees("8 new tokens", "as many", "token 21 ·", "drawn", "Stops at <|endoftext|>")
        assert user.state.prompt == Prompt(SENTENCE, continuation=expected.ids)
        await user.press("b", "b", "u")
        await user.sees("8 new tokens", "token 21 ·", "drawn")
        await user.press("h", "h", "h", "3")
        weights = model.run(SENTENCE, continuation=expected.ids).attention(0, 0, 18).weights
        await user.sees("the last 8 generated", f"{weights.max():.4f}")
        await user.press("4")
        await user.sees(f"{expected.steps[5].candidates[1].sampled:.4f}", "✓")
        await user.press("j", "enter")
        await user.sees("6 new tokens", "token 19 ·")
        assert user.state.prompt.continuation == (*expected.ids[:5], expected.steps[5].candidates[1].id)
        await user.press("u")
        await user.sees("8 new tokens", "token 18 ·")
        await user.press("i", "!", "enter")
        await user.sees("g generates", without="generated")


async def test_enters_that_outrun_the_chart_all_write(opened, tmp_path):
    model = tiny.load("gpt2", vocab_size=len(tiny.byte_level_tokenizer()))
    folder, run = tiny.save(tmp_path, "gpt2", vocab_size=model.hf.config.vocab_size), model.run(SENTENCE)
    async with opened(folder, view="predict") as user:
        await user.sees("next token after")
        for _ in range(4):
            await user.pilot.app.main.action_in_view("predict", "select", ())
        await user.sees("18 tokens", "position 17")
        assert user.pilot.app.main.scene.run.ids == run.id.ids + run.generate(4).ids


@pytest.mark.parametrize("key", ["escape", "3"])
async def test_a_generation_streams_and_keeps_what_it_has_when_stopped(opened, tmp_path, key):
    folder = tiny.save(tmp_path, "gpt2", n_positions=8192, eos_token_id=None)
    async with opened(folder, view="predict", options={"max_new_tokens": 8000}) as user:
        await user.sees("next token after")
        await user.press("g")
        await user.sees("Writing…", "Nothing stops it")
        await user.press(key)
        await user.sees("generated", "ready", without="Writing…")
        assert 0 < len(user.state.prompt.continuation) < 8000


async def test_an_encoder_decoder_is_read_and_branched_in_its_decoder(opened, folder_of):
    model = tiny.load("t5")
    second = model.run(SENTENCE).predict().positions[0].candidates[1]
    async with opened(
        folder_of("t5"), (140, 30), view="predict", options={"max_new_tokens": 3}, sampling=Sampling(1.0)
    ) as user:
        await user.sees("decoder token 0", f"{second.logit:.3f}")
        await user.press("j", "enter")
        await user.sees("position 1")
        await user.press("g")
        await user.sees("3 new tokens", "position 4")
        rest = model.run(SENTENCE, continuation=(0, second.id)).generate(3, temperature=1).ids
        assert user.state.prompt.continuation == (0, second.id, *rest)


async def test_a_decoders_first_prediction_and_its_text_come_while_it_writes(opened, tmp_path):
    folder = tiny.save(tmp_path, "t5", num_layers=20, num_decoder_layers=20, eos_token_id=None)
    first = explorer.load(folder).run(SENTENCE).predict().positions[0].candidates[0]
    async with opened(folder, (140, 30), text=SENTENCE, view="predict") as user:
        await user.sees("decoder token 0", f"{first.logit:.3f}", "running")
        await user.sees("decoder  ", "once the decoder has finished")
        _, so_far = user.pilot.app.main.scene.last(AskOutputText)
        await user.sees("hadn't finished after 256 tokens", without="has finished")
        whole = user.pilot.app.main.scene.output_text.ids
        assert 1 < len(so_far.ids) < len(whole) and whole[: len(so_far.ids)] == so_far.ids


async def test_scoring_tracking_endings_and_the_lens(opened, folder_of):
    run = tiny.load("gpt2").run(SENTENCE)
    scores, lens = run.score(track=[" Mary"]), run.lens(12, track=[" Mary"])
    async with opened(folder_of("gpt2"), (160, 40), view="predict") as user:
        await user.sees("next token after")
        await user.press("s", "h", "/")
        await user.sees("id 0")
        await user.press(*"mary", "enter")
        await user.sees(
            f"loss {scores.loss:.4f}",
            f"·bag  surprisal {scores.surprisal[12]:.4f}",
            f"in its place: rank {scores.tracked[0].rank[12]},",
        )
        await user.press("E", *"John", "down", *"Mary", "enter")
        await user.sees(*(f"{ending.share:.4f}" for ending in run.endings([" John", " Mary"]).endings))
        await user.press("5", "j")
        await user.sees(
            "·bag at position 12",
            f"{lens.layers[2].candidates[0].probability:.4f}",
            f"entropy {lens.layers[2].entropy:.3f}",
            "● ·Mary",
        )
        await user.press("k", "k")
        await user.sees("in embedding", f"divergence {lens.layers[0].divergence:.3f}")


async def test_a_key_turns_to_the_checkpoints_other_head(opened, tmp_path):
    async with opened(tiny.save(tmp_path, "bert", head="BertForPreTraining"), view="predict") as user:
        await user.sees("what stands at [MASK]", "c task")
        await user.press("c")
        await user.sees("does the second text follow the first?", "gallon of milk")


async def test_a_discriminator_has_a_bar_for_each_token_at_any_size(opened, folder_of):
    with torch.no_grad():
        replaced = tiny.reference("discriminator", "john gave the bag").logits[0].sigmoid()
    async with opened(folder_of("discriminator"), (80, 24), "john gave the bag", view="predict") as user:
        await user.sees("which tokens were replaced?", *(f"{value:.4f}" for value in replaced))
        for size in ((1, 1), (30, 9), (250, 70)):
            await user.pilot.resize_terminal(*size)
            await user.press("5", "tab", "j", "4", "tab", "k", "s", "g", "escape")
        await user.sees("which tokens were replaced?")
