"""Makes the README's picture from the real app on gpt2. Run with `make screenshot`."""

import asyncio
import os
from pathlib import Path

from explorer.app.app import ExplorerApp
from explorer.records.questions import AskAttentionMap, ModelSpec
from explorer.records.state import State
from explorer.worker.process import WorkerProcess

PICTURE = Path(__file__).with_name("attention.svg")


async def main():
    os.environ["COLORTERM"] = "truecolor"
    os.environ["XDG_STATE_HOME"] = os.devnull  # keeps this run out of the recent models
    spec = ModelSpec("openai-community/gpt2")
    app = ExplorerApp(State(spec, view="attention", layer=9, head=9), WorkerProcess(spec))
    async with app.run_test(size=(140, 24)) as pilot:
        while AskAttentionMap not in app.main.scene.answers:
            if failure := app.main.scene.failure:
                raise SystemExit(failure.message)
            await pilot.pause(0.1)
        await pilot.pause(0.5)
        svg = app.export_screenshot(title="explorer")
        # Without this, some viewers drop the spaces that align the columns.
        PICTURE.write_text(svg.replace("<svg ", '<svg xml:space="preserve" ', 1), encoding="utf-8")
    print(f"Wrote {PICTURE}")


asyncio.run(main())
