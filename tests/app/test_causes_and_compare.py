import json

from explorer.records.inputs import ModelSpec, Other
from tests.support import tiny
from tests.support.tiny import SENTENCE


async def test_from_a_cause_to_its_attention_and_switching_it_off(opened, folder_of):
    model = tiny.load("gpt2")
    run = model.run(SENTENCE)
    direct, ablation = (run.causes(method, versus=" Mary") for method in ("direct", "ablation"))
    ranked = sorted(ablation.effects, key=lambda effect: -abs(effect.value))
    rank, head = next((rank, effect) for rank, effect in enumerate(ranked) if effect.part == "head")
    async with opened(folder_of("gpt2"), (140, 30), view="causes") as user:
        await user.sees("add up to")
        await user.press("v")
        await user.sees("id 0")
        await user.press(*"mary", "enter")
        await user.sees(f"the parts add up to {direct.metric:.3f}", f"·Mary (id {direct.versus.id}")
        await user.press("m")
        await user.sees("zeroed", "of 15", without="done")
        await user.press(*"j" * (rank + 1))
        await user.sees(f"{head.layer}.{head.head}: {head.value:+.3f}")
        await user.press(*"." * (4 - head.head), "X")
        await user.sees(f"MLP {head.layer}:", "Only a head can", without="off:")
        await user.press(*"," * (4 - head.head), "enter", "X")
        await user.sees(f"layer {head.layer} · head {head.head}", "looks", f"off: {head.layer}.{head.head}")
        await user.press("4")
        best = model.run(SENTENCE, ablate=[(head.layer, head.head)]).predict().positions[0].candidates[0]
        await user.sees(f"{best.probability:.4f}   {best.intact:.4f}", "best before")
        await user.press("ctrl+x", "6", "m")
        await user.sees("B writes one", without="off:")
        await user.press("B", *" John", "enter")
        await user.sees("must have as many tokens", "15")
        await user.press("B", *["backspace"] * 8, *" the", "enter", "m")
        patched = run.causes("patching", versus=" Mary", baseline=SENTENCE.removesuffix(" to") + " the")
        await user.sees(f"= {patched.metric:.3f}", f"put into the baseline's ({patched.baseline_metric:.3f}, p", "›")
        await user.press(".")
        await user.sees(f"at all: {patched.metric - patched.baseline_metric:+.3f}, 100% recovered")
        for size in ((1, 1), (30, 9), (80, 24)):
            await user.pilot.resize_terminal(*size)
            await user.press("m", "j", "tab", "]", "tab")
        await user.sees("[ablation]", "zeroed")


async def test_a_sweep_fills_in_and_can_be_cancelled(opened, tmp_path):
    async with opened(
        tiny.save(tmp_path, "gpt2", n_layer=30, n_positions=1024), text=SENTENCE * 60, view="causes"
    ) as user:
        await user.sees("add up to")
        await user.press("m")
        await user.sees("of 150 done", "0.0: ≈", "≈ marks an estimate")
        await user.press("escape")
        await user.sees("cancelled · r", "zeroed", "≈ marks an estimate")
        await user.press("m", "m", "m")
        await user.sees("Gradient × input")


async def test_what_is_saved_during_a_sweep_is_exact_or_marked(opened, tmp_path):
    folder = tiny.save(tmp_path / "model", "gpt2", n_layer=16, n_positions=1024)
    async with opened(folder, (140, 40), SENTENCE * 60, view="causes", options={"method": "ablation"}) as user:
        await user.sees("≈ is an estimate")
        for name in ("map.svg", "map.json"):
            await user.press("e")
            user.pilot.app.screen.dismiss((tmp_path / name, False))
            await user.sees("Saved", name)
        await user.sees("zeroed", without="≈")
    assert "≈" in (tmp_path / "map.svg").read_text()
    record = json.loads((tmp_path / "map.json").read_text())
    assert not record["is_estimate"] and [effect["is_estimate"] for effect in record["effects"]] == [False] * 80


async def test_causes_opens_on_a_method_that_works_and_the_refusal_is_a_key_away(opened, folder_of):
    run = tiny.load("bert").run("john [MASK] the bag")
    async with opened(folder_of("bert"), (80, 24), "john [MASK] the bag") as user:
        await user.press("6")
        record = run.causes("ablation")
        await user.sees("[ablation]", f"= {record.metric:.3f}, p = {record.probability:.4f}", "direct method doesn't")
        await user.press("s", "s")
        await user.sees("centred logit of", f"= {run.causes('ablation', metric='centred').metric:.3f}")
        await user.press("M")
        await user.sees("[direct]", "has no direct effects")


async def test_editing_the_baseline_keeps_a_generated_reply_and_its_target(opened, folder_of):
    model = tiny.load("gpt2")
    written = model.run(SENTENCE).generate(3).ids
    target = model.run(SENTENCE, continuation=written).causes().target
    async with opened(folder_of("gpt2"), (120, 30), SENTENCE, view="predict", options={"max_new_tokens": 3}) as user:
        await user.sees("next token after")
        await user.press("g")
        await user.sees("3 new tokens", "as many tokens")
        await user.press("6", "B", *["backspace"] * 3, *" the", "enter")
        await user.sees("put into the baseline's", f"(id {target.id}, rank 1)")
        assert user.state.prompt.continuation == written
        await user.press("4")
        await user.sees("3 new tokens")


async def test_electras_game_and_every_page(opened, folder_of):
    other, tokenizer = Other(ModelSpec(str(folder_of("discriminator")))), tiny.wordpiece_tokenizer()
    fillers = tiny.load("electra").run("john [MASK] the bag").predict(100).positions[0].candidates
    word = next(candidate for candidate in fillers if candidate.text.isalpha() and candidate.id < len(tokenizer))
    caught = tiny.reference("discriminator", f"john {word.text} the bag").logits[0, 2].sigmoid()
    async with opened(
        folder_of("electra"), (80, 24), "john gave the bag", view="compare", compared=other, position=2
    ) as user:
        await user.sees("embedding projection", "400×16")
        await user.press("tab")
        await user.sees("● architectures")
        await user.press("m")
        await user.sees("john [MASK] the bag", "what stands at [MASK]")
        await user.press(*"j" * (word.rank - 1), "enter")
        await user.sees(f"john {word.text} the bag", f"{caught:.4f}")
        for size in ((30, 9), (200, 50)):
            await user.pilot.resize_terminal(*size)
            for key, title in (
                ("w", "relative change"),
                ("v", "hidden states"),
                ("f", "heads that"),
                ("c", "parameters"),
            ):
                await user.press(key, "j")
                await user.sees(title if size[0] > 30 else "╭", without="comparing")
        await user.press("w", "s")
        await user.sees("added in b", "discriminator_predictions.dense.weight")
