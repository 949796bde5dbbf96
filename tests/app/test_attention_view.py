import asyncio

import psutil

import explorer
from explorer.analyses.attention.question import AskAttentionMap
from tests.support import tiny
from tests.support.tiny import SENTENCE

WIDE = (160, 45)


def weights(family, layer, head, text=SENTENCE):
    return tiny.reference(family, text).attentions[layer][0, head].numpy()


async def test_the_cell_cursor_reads_any_cell_and_tells_masked_from_zero(opened, folder_of):
    expected = weights("bloom", 0, 0)
    async with opened(folder_of("bloom"), WIDE, SENTENCE, view="attention", position=3) as user:
        await user.sees("where ·Mary looks", f"{expected[3].max():.4f}")
        await user.press("space", "left_curly_bracket")
        await user.sees(f"·Mary → ·and {expected[3, 2]:.4f}")
        await user.press("left", "left")
        await user.sees("·John → ·and masked")
        await user.press("i", "end", *" her", "enter")
        await user.sees("·John → ·and masked", "to her")
        await user.press("i", *["backspace"] * 4, "enter", "escape", "v")
        await user.sees("what looks at ·John", f"→ ·John {expected[:, 1].max():.4f}")
        await user.press("v", "m")
        await user.sees("mean of heads", f"{weights('bloom', 0, slice(None)).mean(axis=0)[1].max():.4f}")


async def test_the_next_head_is_asked_for_ahead_and_shown_only_at_its_key(opened, folder_of):
    def mapped():
        questions = user.pilot.app.main.scene.answers.by_question
        return {question.head.head for question in questions if isinstance(question, AskAttentionMap)}

    async with opened(folder_of("gpt2"), WIDE, SENTENCE, view="attention") as user:
        await user.sees("─ layer 0 · head 0")
        await user.press("full_stop")
        async with asyncio.timeout(30):
            while mapped() != {0, 1, 2}:
                await asyncio.sleep(0.02)
        await user.press("right")  # draws again, in the same place
        await user.sees("─ layer 0 · head 1", f"{weights('gpt2', 0, 1)[-1].max():.4f}", without="head 2")

        psutil.Process(user.worker.pid).suspend()
        await user.press("full_stop")
        await user.sees("─ layer 0 · head 2", f"{weights('gpt2', 0, 2)[-1].max():.4f}", without="head 1")


async def test_zooming_follows_the_cursor_and_panning_moves_it(opened, folder_of):
    async with opened(folder_of("gpt2"), (80, 24), " ".join([SENTENCE] * 4), view="attention") as user:
        await user.sees("max-pooled")
        await user.press("plus", "plus", "plus")
        await user.sees("zoom ×8", "·bag 57 ", without="max-pooled")
        await user.press("shift+up", "shift+up", "shift+up")
        await user.sees("token 46", without="·bag 57 ")
        await user.press("minus", "minus", "minus")
        await user.sees("max-pooled", without="zoom ×")


async def test_the_grid_the_table_and_the_arithmetic_share_the_cursor(opened, folder_of):
    run = explorer.load(folder_of("gpt2")).run(SENTENCE)
    async with opened(folder_of("gpt2"), WIDE, SENTENCE, view="attention") as user:
        await user.sees("where ·to looks")
        await user.press("g")
        await user.sees("all heads")
        await user.press("down", "right", "right", "enter")
        await user.sees("· head 1.2", without="all heads")

        widest = max(run.heads().heads, key=lambda head: head.entropy)
        await user.press("f", "s")
        await user.sees("↓entropy", f"─ layer {widest.layer} · head {widest.head}")
        closest = max(run.heads(13, 3).heads, key=lambda head: head.link)
        await user.press("home", "right", "right", "right", "space", "end")
        await user.sees("↓link", "link: ·to → ·Mary")
        assert f"│  {closest.layer}.{closest.head} " in user.screen.partition("↓link")[2].splitlines()[1]
        await user.press("S", "S")
        await user.sees(f"─ layer {closest.layer} · head {closest.head}")
        await user.press("a")
        await user.sees("the arithmetic for ·to 13", "·Mary 3", f"w = {closest.link:.4f}", "softmax")


async def test_a_repeated_sequence_stands_in_for_the_text_and_gives_it_back(opened, folder_of):
    async with opened(folder_of("bert"), WIDE, "john gave the shops", view="attention") as user:
        await user.sees("where [SEP] looks")
        await user.press("w", "left")
        await user.sees("where shops looks")
        await user.press("f", "R")
        await user.sees("ids · 64 tokens", "↓induction")
        await user.press("R")
        await user.sees("john gave the shops", "text · 7 tokens", "no token comes twice")


async def test_an_encoder_decoder_has_three_kinds_and_takes_a_decoders_text(opened, folder_of):
    expected = explorer.load(folder_of("t5")).run(SENTENCE, decoder_text="When Mary went").attention(0, 0, kind="cross")
    async with opened(folder_of("t5"), WIDE, SENTENCE, view="attention") as user:
        await user.sees("encoder · layer 0")
        await user.press("D", *"When Mary went", "enter", "c")
        await user.sees("decoder · layer 0", "decoder token 2", "where ·Mary looks")
        await user.press("c", "left")
        await user.sees("cross · layer 0", "where When looks", f"{expected.weights[1].max():.4f}")
        await user.press("T", "v")
        await user.sees("what looks at ·to", "token 13")


async def test_a_hybrid_opens_on_its_first_attention(opened, folder_of):
    async with opened(folder_of("lfm2"), WIDE, SENTENCE, view="attention") as user:
        await user.sees("head 1.0")
        await user.press("left_square_bracket")
        await user.sees("Layer 0 has no attention")
        await user.press("g")
        await user.sees("all heads", "0 no attention")


async def test_reformer_shows_its_buckets(opened, folder_of):
    bucket = explorer.load(folder_of("reformer")).run(SENTENCE).attention(1, 0).buckets[13, 0]
    async with opened(folder_of("reformer"), WIDE, SENTENCE, view="attention", layer=1) as user:
        await user.sees(f"where {'₀₁₂₃'[bucket]}·to looks", "₁ bucket", "blank: masked")
