import pytest
import torch

from explorer.analyses.causes.draw import causes_panel, ranking_panel
from explorer.analyses.lens.draw.curves import lens_curves_panel
from explorer.analyses.lens.draw.grid import lens_grid_panel
from explorer.analyses.predict.draw.endings import endings_panel
from explorer.analyses.predict.draw.generation import generation_panel
from explorer.analyses.predict.draw.scores import scores_panel
from explorer.drawing.candidates import prediction_panel
from explorer.drawing.lines import width_of
from explorer.records.inputs import Sampling
from tests.support import tiny
from tests.support.programs import plain


def panels(run, size):
    return [
        prediction_panel(run.predict(100, track=[5], sampling=Sampling(0.7, 5)), 0, *size, 0),
        scores_panel(run.score(track=[5]), *size, "256", 3),
        endings_panel(run.endings([" 안녕", " \x1b[2J"]), *size),
        generation_panel(run.generate(9, temperature=1), *size, "truecolor", 2),
        lens_grid_panel(run.lens_grid(0, 2), "next-token", *size, None, 1, 2),
        lens_curves_panel(run.lens(), *size, 1),
    ]


@pytest.mark.parametrize("size", [(24, 5), (40, 17), (80, 17), (250, 60)])
def test_every_panel_fills_its_room_exactly(size):
    for panel in panels(tiny.load("gpt2").run("안녕 \x1b John"), size):
        assert (set(map(width_of, panel)), len(panel)) == ({size[0]}, size[1])
        assert "\x1b" not in "".join(plain(panel))


def test_every_panel_names_the_module_that_gave_nan():
    model = tiny.load("gpt2")
    model.hf.transformer.h[1].mlp.c_fc.weight.data[0, 0] = torch.nan
    for panel in panels(model.run(tiny.SENTENCE), (160, 40)):
        assert "transformer.h.1.mlp.c_fc" in "".join(plain(panel))


@pytest.mark.parametrize("size", [(24, 5), (80, 17), (250, 60)])
def test_every_method_of_finding_causes_fills_its_room_exactly(size):
    run = tiny.load("gpt2").run("안녕 \x1b John")
    records = [run.causes(method, versus=5) for method in ("direct", "saliency")]
    for record in (*records, run.causes("patching", baseline="안녕 \x1b Mary")):
        residual, cursor = record.method == "patching", record.effects[-1].place
        for panel in (causes_panel(record, residual, *size, "256", cursor), ranking_panel(record, residual, *size)):
            assert (set(map(width_of, panel)), len(panel)) == ({size[0]}, size[1])
            assert "\x1b" not in "".join(plain(panel))
