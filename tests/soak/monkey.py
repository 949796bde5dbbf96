"""Random keys, edits, resizes and model switches, with a check on the picture whenever the app has settled."""

import asyncio
import random
import time
from collections import Counter
from functools import cache

import numpy as np
from msgspec.structs import astuple
from textual.command import CommandPalette
from textual.events import Key, Paste

import explorer
from explorer.analyses.attention.question import AskAttention
from explorer.analyses.attention.results import Attention
from explorer.app.actions import ACTIONS
from explorer.app.app import ExplorerApp
from explorer.app.state import State
from explorer.records.inputs import ModelSpec
from explorer.records.prediction import Prediction
from explorer.service.process import WorkerProcess
from tests.support.tiny import run_of

_WORDS = [
    "John",
    "the",
    "bag",
    "[MASK]",
    "Paris",
    "안녕하세요",
    "👩‍👩‍👧",
    "\n",
    "  ",
    "[/b]",
    "\x1b[2J",
    "=1",
    "17",
    "é",
    "to" * 30,
]
_SIZES = [(80, 24), (120, 40), (200, 50), (250, 70), (79, 23), (60, 15), (40, 10), (20, 6), (5, 3), (1, 1), (300, 8)]
_LEFT_OUT = ("quit", "open", "open_other", "unload")
_UNSETTLED = ("earlier text", "running…", "working…", "tokenizing…", "Unexpected error")
_STEPS_BETWEEN_CHECKS = 10


class Monkey:
    def __init__(self, pilot, folders, seed, switching):
        self._pilot, self._app, self._main = pilot, pilot.app, pilot.app.main
        self._folders, self._random = folders, random.Random(seed)
        self._moves = {
            self._key: 1,
            self._edit: 0.08,
            self._resize: 0.05,
            self._switch: switching,
            self._compare: 0.004,
        }
        self.counts = Counter()

    async def run(self, steps):
        for step in range(1, steps + 1):
            (move,) = self._random.choices(list(self._moves), list(self._moves.values()))
            self.counts[move.__name__.strip("_")] += 1
            await move()
            if step % _STEPS_BETWEEN_CHECKS == 0:
                await self._check()

    async def _press(self, *keys):
        """Without waiting for a frame, as over a link that delivers them in bursts."""
        for key in keys:
            self._app.post_message(Key(key, key if len(key) == 1 else None))
        await self._pilot.pause(self._random.choice((0, 0, 0.01)))

    async def _key(self):
        action = self._random.choice([a for a in ACTIONS if self._main.applies(a) and a.call not in _LEFT_OUT])
        await self._press(self._random.choice(action.keys))
        if self._app.screen is not self._main:
            await self._pilot.pause()
            if not isinstance(self._app.screen, CommandPalette):  # it can quit
                await self._press(*self._random.choices([*"a1o .", "down", "tab"], k=3), "enter")
            await self._close_dialogs()

    async def _close_dialogs(self):
        await self._pilot.pause()
        while self._app.screen is not self._main:
            await self._pilot.press("escape")

    async def _leave_editor(self):
        if self._app.focused:
            await self._pilot.press("escape")

    async def _edit(self):
        await self._leave_editor()
        await self._press(self._random.choice("inn"), *["backspace"] * self._random.randrange(3))
        self._app.post_message(Paste(" ".join(self._random.choices(_WORDS, k=self._random.choice((0, 1, 3, 8, 40))))))
        await self._press("enter")

    async def _resize(self):
        await self._pilot.resize_terminal(*self._random.choice(_SIZES))

    async def _switch(self):
        await self._leave_editor()
        if self._random.random() < 0.2:
            await self._press("U", "r")
        else:
            await self._pick("o")

    async def _compare(self):
        await self._leave_editor()
        await self._pick("O")

    async def _pick(self, key):
        await self._pilot.press(key)
        await self._press(*str(self._random.choice(self._folders)), "enter")
        await self._close_dialogs()

    async def _check(self):
        if self._main.scene.failure:  # Esc cancelled the opening
            assert "cancelled" in self._main.scene.failure.message, self._main.scene.failure
            await self._leave_editor()
            await self._pilot.press("r")
        deadline = time.monotonic() + 60
        while problem := self._problem():
            assert time.monotonic() < deadline, f"{problem}\n{self._main.scene.state}\n{self._screen()}"
            await asyncio.sleep(0.01)
        self.counts["check"] += 1
        self._compare_numbers()
        if (scene := self._main.scene).tokens_failure:  # or most of the walk would be spent on one refusal
            self._main.session.update(scene.prompting(form="text", bos=False, pair=None))

    def _problem(self):
        scene, view = self._main.scene, self._main.view
        if scene.is_opening or scene.failure:
            return "The model isn't open."
        if scene.prompt and self._main.query_one("#editor").edited_text() != scene.prompt.text:
            return "The editor has another text."
        if scene.is_cancelled:
            return None
        if any(scene.is_open(question) for question in self._questions()):
            return "A question has no answer."
        if view.page != "generation" and (word := next((w for w in _UNSETTLED if w in self._screen()), None)):
            return f"The screen says {word!r}."
        stage = self._main.query_one("#stage")
        shown = stage.as_text()
        if stage.size.width:
            stage.show(view, scene)
        return "The picture isn't the scene's." if shown != stage.as_text() else None

    def _questions(self):
        scene, stage = self._main.scene, self._main.query_one("#stage")
        return filter(
            None, [scene.tokens_question, *self._main.view.questions(scene, stage.layout_for(self._main.view))]
        )

    def _compare_numbers(self):
        """With a model that is loaded here, and given the editor's text afresh."""
        scene = self._main.scene
        for question in self._questions():
            answer = scene.answer_to(question)
            if not isinstance(answer, Attention | Prediction):
                continue
            model = _loaded(scene.state.model.name, scene.state.model.task)
            run = run_of(model, model.loaded.tokenizer.read(scene.prompt, "cut").input, *scene.state.edits)
            if isinstance(question, AskAttention):
                layer, head, kind, words = astuple(question.head_id())
                fresh = run.attention(layer, head, question.position, key=question.key, kind=kind, words=words)
                np.testing.assert_allclose(answer.weights, fresh.weights, atol=1e-5)
            else:
                both = answer, run.predict(1, question.position, loss=False)
                np.testing.assert_allclose(*(one.positions[0].candidates[0].logit for one in both), atol=1e-4)
            self.counts["numbers compared"] += 1

    def _screen(self):
        return "\n".join(strip.text for strip in self._app.screen._compositor.render_strips())


@cache
def _loaded(name, task):
    return explorer.load(name, task=task)


async def monkey(folders, steps, seed, switching=0.008):
    """Returns how often it did what."""
    spec = ModelSpec(str(folders[0]))
    async with ExplorerApp(State(spec, view="attention"), WorkerProcess(spec)).run_test(size=(120, 40)) as pilot:
        await (player := Monkey(pilot, folders, seed, switching)).run(steps)
    return player.counts
