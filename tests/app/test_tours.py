import asyncio

import pytest

from explorer import ExplorerError
from explorer.app.app import ExplorerApp
from explorer.app.guide import Guide
from explorer.app.state import State
from explorer.cli import tours
from explorer.records.inputs import ModelSpec
from explorer.service.process import WorkerProcess
from tests.app.conftest import User
from tests.support import tiny
from tests.support.programs import command, refusal


async def walk(tour, size=(100, 32)):
    """Each step's screen and state, once all of it has come."""
    guide, seen = Guide(tour, ModelSpec(""), is_fitted=True), []
    state = guide.go(0, State())
    async with ExplorerApp(state, WorkerProcess(state.model), guide=guide).run_test(size=size) as pilot:
        user, main = User(pilot, None), pilot.app.main
        for number, step in enumerate(tour.step, start=1):
            await user.sees(f"{number} of {len(tour.step)}")
            async with asyncio.timeout(60):
                while not main.scene.failure and (guide.to_do or not main.session.is_settled):
                    await pilot.pause(0.02)
            await user.sees(" ".join(step.caption.split()[:4]))
            drawn = main._stage.panels(main.view, main.scene, main._stage.layout_for(main.view))
            assert drawn[1] is None, f"Step {number} shows only a notice: {drawn[1].text}"
            assert user.state.view == step.options["view"] and (step.do or main.view.page == step.options.get("page"))
            seen.append((user.screen, user.state))
            await user.press("space")
        await user.sees("That was the tour")
        await user.press("backspace")
        await user.sees(f"{len(tour.step)} of {len(tour.step)}")
    return seen


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("attention", {5: "−∞", 7: "·it → ·cat"}),
        ("bert", {2: "─ bert.embeddings.word_embeddings", 3: "seq_relationship", 5: "##izer", 9: "paris"}),
        ("gpt", {4: "20 new tokens", 6: "layer 5 · head 5", 8: "9.9: +1.984", 9: "·to → ·Mary"}),
        ("albert", {1: "1 block run 12×", 2: "30000×128", 3: "runs 12×"}),
    ],
)
async def test_each_step_shows_what_its_caption_points_at(real_model, name, found):
    tour = tours.read_tour(name)
    for model in tour.models:
        real_model(model)
    seen = await walk(tour)
    for number, text in found.items():
        assert text in seen[number - 1][0], seen[number - 1][0]


async def test_the_discriminator_gets_the_text_that_the_generator_forged(tmp_path):
    size = len(tiny.wordpiece_tokenizer())
    models = [str(tiny.save(tmp_path / family, family, vocab_size=size)) for family in ("electra", "discriminator")]
    seen = await walk(tours.fitted(tours.read_tour("electra"), models, None))
    original, masked, forged, judged = (screen.partition("1 Model")[0].partition("╯")[2] for screen, _ in seen[:4])
    assert "[MASK]" in masked and "[MASK]" not in forged and forged != original
    assert seen[3][1].prompt == seen[2][1].prompt and "[MASK]" not in judged
    assert "replaced" in seen[3][0]


async def test_reformers_text_is_longer_than_a_chunk(tmp_path):
    chunks = dict.fromkeys(("local_attn_chunk_length", "lsh_attn_chunk_length"), 64)
    folder = tiny.save(tmp_path, "reformer", **chunks, axial_pos_shape=[32, 32], max_position_embeddings=1024)
    tour = tours.read_tour("reformer")
    seen = await walk(tours.fitted(tour, [str(folder)], None))
    assert len(tour.text.split()) > 2 * 64 and "bucket" in seen[4][0].partition("5 of 7")[0]


async def test_a_tour_takes_another_model_and_text(folder_of):
    seen = await walk(tours.fitted(tours.read_tour("gpt"), [str(folder_of("llama"))], "Hello, my dog"), (80, 24))
    assert "Hello, my dog" in seen[7][0] and "target" not in seen[7][1].options


async def test_a_step_that_keeps_a_text_gets_it_from_anywhere_and_a_typed_one_can_be_had_back(folder_of):
    guide = Guide(tours.fitted(tours.read_tour("gpt"), [str(folder_of("gpt2"))], None), ModelSpec(""), is_fitted=True)
    state = guide.go(5, State())
    async with ExplorerApp(state, WorkerProcess(state.model), guide=guide).run_test(size=(100, 32)) as pilot:
        user = User(pilot, None)
        await user.sees("6 of 9", "─ ids ·", "looks")
        await user.press("space", "n", *"mine", "enter", "space", "i", "ctrl+z", "enter")
        await user.sees("8 of 9", "│ mine")
        await user.press("backspace", "backspace")
        await user.sees("6 of 9", "─ ids ·", "looks")


async def test_a_model_that_cant_be_had_is_named_with_the_way_out(hub, monkeypatch):
    for name, value in hub.env.items():
        monkeypatch.setenv(name, value)
    guide = Guide(tours.read_tour("reformer"), ModelSpec(""))
    state = guide.go(0, State())
    async with ExplorerApp(state, WorkerProcess(state.model), guide=guide).run_test(size=(160, 30)) as pilot:
        await User(pilot, None).sees("needs google/reformer-crime-and-punishment", "can't be downloaded", "--model")


HEAD = 'title = "Mine"\nmodel = "./own"\n\n[[step]]\ncaption = "One"\n\n[[step]]\n'


def test_a_teachers_file_runs_by_path_with_a_model_beside_it(tmp_path):
    (tmp_path / "own").mkdir()
    (file := tmp_path / "mine.toml").write_text(HEAD + 'caption = "Two"\nview = "causes"\ntarget = " Mary"')
    assert f"explorer {tmp_path}/own --view causes --target ' Mary'" in command("tour", file).stdout
    assert all(name in command("tour").stdout for name in tours.SHIPPED)
    assert "no tour 'gtp'" in refusal("tour", "gtp")


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ('caption = "x"\nveiw = "lens"', "line 9: .*unknown field `veiw`"),
        ('caption = "x"\nlayer = "nine"', "line 9: Expected `int"),
        ('caption = "x"\nview = "Lens"', "line 9: 'Lens' isn't among model, tokens"),
        ('view = "lens"', "line 7: .*`caption`"),
        ('caption = "x"\nview = "lens"\npage = "grid"', "line 10: The lens view has no page"),
        ('caption = "x"\ndo = ["Export"]', "line 9: A tour can't do 'Export'"),
    ],
)
def test_a_mistake_in_a_tour_names_its_line(tmp_path, step, message):
    (file := tmp_path / "mine.toml").write_text(HEAD + step)
    with pytest.raises(ExplorerError, match=message):
        tours.read_tour(str(file))
