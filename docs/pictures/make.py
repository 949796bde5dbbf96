"""Makes the README's pictures, as the app's own export does. Run with `make pictures`."""

import asyncio
import os
from pathlib import Path

from explorer.app.app import ExplorerApp
from explorer.app.options import opened
from explorer.app.state import State
from explorer.drawing.export.svg import svg_of
from explorer.records.inputs import ModelSpec, Prompt
from explorer.service.process import WorkerProcess

GPT2, BERT = ModelSpec("openai-community/gpt2"), ModelSpec("google-bert/bert-base-uncased")
TEXT = "When John and Mary went to the shops, John gave the bag to"
PICTURES = {
    "attention": (GPT2, Prompt(TEXT), {"view": "attention", "layer": 9, "head": 9}, (130, 24)),
    "tokens": (BERT, Prompt("Tokenizers aren't [MASK] at all."), {"view": "tokens", "position": 2}, (86, 27)),
    "arithmetic": (GPT2, Prompt(TEXT), {"view": "attention", "page": "arithmetic", "layer": 9, "head": 9}, (86, 27)),
    "lens": (GPT2, Prompt(TEXT), {"view": "lens", "layer": 9}, (86, 27)),
    "causes": (
        GPT2,
        Prompt(TEXT, bos=True),
        {"view": "causes", "target": " Mary", "versus": " John", "layer": 9, "head": 9},
        (86, 27),
    ),
}


async def picture(spec, prompt, saved, size):
    app = ExplorerApp(opened(saved, State(spec, prompt, uses_sample=False)), WorkerProcess(spec))
    async with app.run_test(size=size) as pilot:
        while not app.main.session.is_settled:
            if failure := app.main.scene.failure:
                raise SystemExit(failure.message)
            await pilot.pause(0.1)
        return svg_of(app.main.as_picture(), "dark")


os.environ["XDG_STATE_HOME"] = os.devnull  # keeps this out of the recent models
for name, settings in PICTURES.items():
    (file := Path(__file__).with_name(f"{name}.svg")).write_bytes(asyncio.run(picture(*settings)))
    print(f"Wrote {file}")
