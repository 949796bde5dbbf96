"""The app, the commands and Python give the same record, and it says how to get it again."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest

import explorer
from explorer.app.options import opened as with_app_options
from explorer.app.place_format import Place, decoded, encoded
from explorer.app.state import State
from explorer.records.codec import to_json
from explorer.records.inputs import ModelSpec, Other, Prompt, Sampling
from explorer.records.sites import ablations_of
from tests.support import tiny
from tests.support.programs import as_json
from tests.support.tiny import SENTENCE


def again(record):
    _, name, rest = record["provenance"]["command"].split(" ", 2)
    line = f"{sys.executable} -m explorer {name} --json {rest}"
    return json.loads(subprocess.run(["bash", "-c", line], capture_output=True, check=True).stdout)


async def exported(user, file):
    await user.press("e")
    user.pilot.app.screen.dismiss((file, False))
    await user.sees("Saved")
    await user.press("comma", "full_stop")  # any key ends the remark
    return file


async def test_each_views_export_is_what_its_command_prints(opened, folder_of, tmp_path):
    edits = ablations_of("0.1")
    async with opened(folder_of("gpt2"), (140, 30), f"{SENTENCE} ", edits=edits, head=1, track=(7,)) as user:
        await user.sees("ready")
        for key, name in zip("23456", ("tokens", "attention", "predict", "lens", "causes"), strict=True):
            await user.press(key)
            await user.sees("ready", without="running")
            record = json.loads((await exported(user, tmp_path / f"{name}.json")).read_text())
            assert record["provenance"]["command"].startswith(f"explorer {name} ") and record == again(record)
            assert name == "tokens" or "These heads are switched off: 0.1." in record["notes"]


async def test_a_saved_generation_says_which_model_wrote_it_and_with_which_heads(opened, folder_of, tmp_path):
    state = {"view": "predict", "edits": ablations_of("0.1"), "options": {"max_new_tokens": 3}}
    async with opened(folder_of("gpt2"), (140, 30), SENTENCE, **state) as user:
        await user.sees("next token after")
        await user.press("g")
        await user.sees("generated")
        record = json.loads((await exported(user, tmp_path / "generation.json")).read_text())
    assert record["provenance"]["model"] == str(folder_of("gpt2")) and record["provenance"]["dtype"] == "float32"
    assert "--continuation" in record["provenance"]["command"] and "switched off: 0.1" in record["notes"][0]


async def test_a_modules_export_is_its_activation(opened, folder_of, tmp_path):
    spot = with_app_options({"module": "transformer.h.1.mlp.act"}, State()).spot
    async with opened(folder_of("gpt2"), (140, 30), SENTENCE, spot=spot) as user:
        await user.sees("ready", "largest")
        saved = np.load(await exported(user, tmp_path / "act.npz"))
    np.testing.assert_allclose(saved["values"], tiny.load("gpt2").run(SENTENCE).activation(spot.module), atol=1e-6)
    assert saved["labels"][1] == " John" and json.loads(str(saved["provenance"]))["device"] == "cpu"


async def test_the_mean_doesnt_hide_a_head_that_isnt_there(opened, folder_of):
    async with opened(folder_of("gpt2"), view="attention", head=99, options={"mean": True}) as user:
        await user.sees("There is no head 99")


async def test_earlier_answers_are_drawn_without_the_worker(opened, folder_of):
    async with opened(folder_of("gpt2"), (140, 30), SENTENCE, view="predict", position=-2) as user:
        await user.sees("next token after", "position 12")
        intact = user.pilot.app.main.as_text()
        await user.press("X")
        await user.sees("with every head on")
        user.worker._process.send_signal(signal.SIGSTOP)
        try:
            await user.press("X")
            assert user.pilot.app.main.as_text() == intact
        finally:
            user.worker._process.send_signal(signal.SIGCONT)


def test_a_python_result_has_a_command_that_gives_it(folder_of):
    model = explorer.load(folder_of("gpt2"), dtype="bfloat16")
    run = model.run("-a 'b'\nc", ablate="1.0")
    for record in (
        run.heads(key=1),
        run.generate(3, top_k=5, seed=2),
        run.causes(baseline="-a 'c'\nb", target=np.int64(7), position=np.int64(-2), parts="heads"),
    ):
        content = json.loads(to_json(record))
        assert again(content) == content
    assert tiny.load("gpt2").run("a").predict().provenance.command is None


def test_a_negative_position_counts_from_the_end(folder_of):
    run = tiny.load("gpt2").run(SENTENCE)
    for result in (
        lambda at: run.predict(position=at).positions[0].position,
        lambda at: run.lens(at).position,
        lambda at: run.causes(position=at).position,
        lambda at: run.attention(0, 0, at).positions[0],
        lambda at: run.attention(0, 0, key=at).key_positions[0],
        lambda at: run.arithmetic(0, 0, at).position,
        lambda at: run.heads(at, 0).link[0],
        lambda at: run.embedding(at).position,
        lambda at: run.lens_grid(at).start,
    ):
        assert result(-2) == len(run.id.ids) - 2
        with pytest.raises(explorer.ExplorerError, match="no position -15"):
            result(-15)
    np.testing.assert_array_equal(run.logits(-1), run.logits(13))
    assert as_json("predict", folder_of("gpt2"), SENTENCE, "--position", -3)["positions"][0]["position"] == 11


def test_compare_gives_each_models_own_loss():
    models = tiny.load("gpt2"), tiny.load("llama")
    predictions = explorer.compare(*models, SENTENCE).answers.predictions
    assert [one.loss for one in predictions] == pytest.approx([model.run(SENTENCE).score().loss for model in models])


def test_a_place_comes_back_whole():
    base = State(
        ModelSpec("t5", dtype="float16"),
        Prompt("1, 2", "ids", decoder_text="b", continuation=(3,)),
        False,
        edits=ablations_of("cross:2.0"),
        sampling=Sampling(0.5, 3),
        compared=Other(ModelSpec("other")),
        set_aside=(Prompt("a"), True),
    )
    options = {"view": "attention", "page": "table", "sort": "entropy", "position": -2, "kind": "cross", "zoom": 1}
    options |= {"track": (5, " a"), "target": 7, "versus": "7", "ending": (" x",), "baseline": "3, 4", "words": True}
    place = Place(1.0, with_app_options(options, base))
    assert decoded(encoded(place)) == place


async def test_the_second_model_gets_the_start_of_a_text_that_only_the_first_fits(opened, folder_of, tmp_path):
    other = Other(ModelSpec(str(tiny.save(tmp_path, "gpt2", n_positions=8))))
    spot = with_app_options({"view": "compare", "page": "answers"}, State()).spot
    async with opened(folder_of("gpt2"), (140, 40), SENTENCE, view="compare", compared=other, spot=spot) as user:
        await user.sees("In the second model", "6 are left out")


def test_one_position_is_the_decoders_where_a_view_reads_that():
    assert with_app_options({"view": "lens", "position": 3}, State()).decoder_position == 3
    assert with_app_options({"view": "tokens", "position": 3}, State()).decoder_position is None


async def test_the_decoders_row_follows_a_return_to_an_earlier_text(opened, folder_of):
    async with opened(folder_of("t5"), (140, 30), "John went", view="predict") as user:
        await user.sees("next token after", "hadn't finished", "ready")
        before = user.screen.splitlines()[1:]
        await user.press("D", *"Mary", "enter")
        await user.sees("Mary", "ready", without="running")
        await user.press("D", "ctrl+u", "enter")
        await user.sees("next token after", "ready", without="Mary")
        await user.pilot.pause()
        assert user.screen.splitlines()[1:] == before


async def test_generated_steps_go_when_the_heads_that_made_them_change(opened, folder_of):
    state = {"view": "predict", "edits": ablations_of("0.1"), "options": {"max_new_tokens": 3}}
    async with opened(folder_of("gpt2"), (140, 30), SENTENCE, **state) as user:
        await user.sees("next token after")
        await user.press("g")
        await user.sees("3 new tokens")
        await user.press("ctrl+x")
        await user.sees("g generates", without="3 new tokens")
        await user.press("u")
        await user.sees("3 new tokens", "off: 0.1")
