import asyncio
from contextlib import asynccontextmanager

import pytest

from explorer.app.app import ExplorerApp
from explorer.app.state import State
from explorer.records.inputs import ModelSpec, Prompt
from explorer.service.process import WorkerProcess
from tests.support.programs import shows


class User:
    """Presses keys and reads the screen."""

    def __init__(self, pilot, worker):
        self.pilot, self.worker, self.press = pilot, worker, pilot.press

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.pilot.app.screen._compositor.render_strips())

    @property
    def state(self):
        return self.pilot.app.main.scene.state

    async def sees(self, *parts, without="earlier text"):
        for _ in range(2000):
            if shows(self.screen, parts, without):
                return
            await asyncio.sleep(0.02)
        pytest.fail(f"Never saw {parts}:\n{self.screen}")


@pytest.fixture
def opened():
    """The app on a real worker."""

    @asynccontextmanager
    async def open_app(model, size=(100, 30), text=None, prompt=None, **state):
        given = prompt or (text and Prompt(text))
        state |= {"prompt": given, "uses_sample": False} if given else {}
        spec = model if isinstance(model, ModelSpec | None) else ModelSpec(str(model))
        worker = spec and WorkerProcess(spec)
        async with ExplorerApp(State(spec, **state), worker).run_test(size=size) as pilot:
            yield User(pilot, worker)

    return open_app
