"""Keeps a scene up to date with one worker at a time."""

import asyncio
import gc
from collections.abc import Callable
from dataclasses import replace

from rich.text import Text
from textual.dom import DOMNode
from textual.worker import Worker

from explorer.app.options import for_another_model
from explorer.app.repeated import with_own_text
from explorer.app.scene import Scene
from explorer.app.state import State
from explorer.collector import collector_paused
from explorer.drawing.outline import outline_of
from explorer.drawing.text import visible
from explorer.records.inputs import ModelSpec
from explorer.records.model import Tree
from explorer.records.questions import AllowDownload, AskAttentionShape, AskOutputText, Question, run_of
from explorer.records.status import Failure, Farewell
from explorer.service.attaching import link_to
from explorer.service.client import Client
from explorer.service.link import SECONDS_BETWEEN_LOOKS, Link

_LARGE_TREE = 2000
_UNLOADED = {
    "own": "The model is unloaded, and its memory is free.",
    "server": "Detached. The server still holds the model for others: Ctrl+C there frees it.",
}


class Session:
    def __init__(self, state: State, link: Link | None, owner: DOMNode, on_change: Callable[[], None]) -> None:
        """The `link` is to the state's model, which may be opening already."""
        self.scene = _on(link, state) if link else Scene(state)
        self.is_running = False
        self.is_settled = False
        """Whether everything on screen has been answered."""
        self._owner, self._on_change = owner, on_change
        self._client = Client(link) if link else None
        self._listening: Worker[None] | None = None
        self._switching = asyncio.Lock()
        self._wanted: list[Question] = []
        self._ahead: list[Question] = []
        self._will_look = False

    def listen(self) -> None:
        if self._client:
            # As a Textual worker, a fault in it ends the app with a report instead of freezing the picture.
            self._listening = self._owner.run_worker(self._receive(self._client))

    def update(self, scene: Scene) -> None:
        self.scene = scene
        self._on_change()

    def forget(self, question: Question) -> None:
        self.scene = replace(self.scene, answers=self.scene.answers.without(question))

    def recall(self, for_view: list[Question]) -> bool:
        """Puts earlier answers to these questions back on the screen. True if there were any."""
        before, run = self.scene, self.scene.run
        # The strip and the cursor use these two in every view, whether or not it still asks for them.
        wanted = [*for_view, AskOutputText(run), AskAttentionShape(run, before.kind)] if run else for_view
        for question in wanted:
            answer, (shown, _) = self.scene.answer_to(question), self.scene.last(type(question))
            if answer and not question.is_result and shown not in wanted:
                self.scene = self.scene.with_answer(question, answer)
        return self.scene is not before

    def ask(self, for_view: list[Question], ahead: list[Question]) -> None:
        """Tell the worker what is still unanswered: of the tokens, of what the view needs, and then of what it may."""
        scene = self.scene
        wanted = [scene.tokens_question, *filter(self._can_be_answered, for_view)]
        unanswered = [question for question in wanted if question and scene.is_open(question)]
        self._wanted = unanswered
        self._ahead = [one for one in ahead if one not in wanted and self._can_be_answered(one) and scene.is_open(one)]
        self.is_settled = scene.run is not None and not scene.is_opening and not unanswered
        runs_known = {run_of(question) for question in scene.answers.latest.values()}
        self.is_running = any(run_of(question) not in {None, *runs_known} for question in unanswered)
        self.is_running |= any(question.is_slow for question in unanswered)
        if self._client:
            self._client.want([*unanswered, *self._ahead, *([AllowDownload()] if scene.download_allowed else [])])
        self._look_soon()

    @property
    def _is_waiting(self) -> bool:
        scene = self.scene
        return scene.connected and bool(self._wanted or scene.suspension or (scene.is_opening and not scene.is_asking))

    def _look_soon(self) -> None:
        """Whether the model's process is suspended. Only while the app waits for it, so an idle app never wakes."""
        if self._is_waiting and not self._will_look:
            self._will_look = True
            self._owner.set_timer(SECONDS_BETWEEN_LOOKS, self._look)

    def _look(self) -> None:
        self._will_look = False
        if self._client and self._is_waiting:
            if (suspension := self._client.link.suspension()) != self.scene.suspension:
                self.update(replace(self.scene, suspension=suspension))
            self._look_soon()

    def _can_be_answered(self, question: Question) -> bool:
        if question.is_quick:
            return True
        if question.needs != "weights":
            return self.scene.connected  # they need no model that runs
        return self.scene.failure is None and not (self.scene.is_cancelled and run_of(question))

    async def open(
        self, spec: ModelSpec, state: State | None = None, before: Callable[[Scene], None] = lambda _: None
    ) -> None:
        """Ends the old worker first, so that two models never share the memory.

        A `state` replaces the present one. `before` gets the first scene, before that is drawn.
        """
        async with self._switching:
            await self.close()
            link = await asyncio.to_thread(link_to, spec)
            kept = self.scene.state if spec == self.scene.state.model else _for_another_model(self.scene, spec)
            self._client = Client(link)
            self.listen()
            before(scene := _on(link, state or kept))
            self.update(scene)

    async def cancel(self) -> None:
        if self.scene.is_opening and self.scene.home != "borrowed":
            await self._let_go("Opening the model was cancelled.")
        elif self.is_running:
            self.update(replace(self.scene, cancelled_run=self.scene.run))

    async def unload(self) -> None:
        if self.scene.home == "borrowed":
            self.update(self.scene.choosing(remark="This model belongs to the program that opened the app."))
        elif self._client and self.scene.connected:
            await self._let_go(_UNLOADED[self.scene.home])

    async def _let_go(self, reason: str) -> None:
        await self.close()
        self.update(self.scene.with_news(Farewell(reason)))

    async def retry(self) -> None:
        if self.scene.failure and self.scene.state.model:
            await self.open(self.scene.state.model)
        else:
            answers = self.scene.answers
            failed = (question for question, answer in answers.by_question.items() if isinstance(answer, Failure))
            self.update(replace(self.scene, answers=answers.without(*failed), cancelled_run=None))

    async def close(self) -> None:
        client, self._client = self._client, None
        if self._listening:
            self._listening.cancel()
        if client:
            await asyncio.to_thread(client.link.stop)

    @property
    def _may_restart(self) -> bool:
        """Not twice without a run in between, which could go on for ever."""
        return self.scene.home == "own" and self.scene.crash is None

    async def _restart(self, reason: str) -> None:
        """The run that failed waits for the user, since it would probably fail again."""
        run, spec = self.scene.run, self.scene.state.model
        assert spec is not None
        await self.open(spec)
        self.update(replace(self.scene, cancelled_run=run, crash=(run, reason)))

    async def _receive(self, client: Client) -> None:
        async for reply in client.replies():
            if isinstance(reply.answer, Farewell) and reply.answer.is_device_lost and self._may_restart:
                self._owner.run_worker(self._restart(reply.answer.message))
            if isinstance(reply.answer, Tree) and len(reply.answer.tensors) > _LARGE_TREE:
                # Nesting it would cost several frames, and so would each later collection of its nodes.
                await asyncio.to_thread(_nest_uncollected, reply.answer)
            if reply.question is None:
                self.update(replace(self.scene, memory=reply.memory).with_news(reply.answer))
            elif reply.question in self._ahead:
                answers = self.scene.answers.adding(reply.question, reply.answer, is_ahead=True)
                self.scene = replace(self.scene, answers=answers)
            elif reply.question in self._wanted or (
                not reply.question.is_result and run_of(reply.question) in (None, self.scene.run)
            ):
                scene = self.scene.with_answer(reply.question, reply.answer)
                has_run = run_of(reply.question) and not isinstance(reply.answer, Failure)
                crash = None if has_run else scene.crash
                self.update(replace(scene, memory=reply.memory, run_seconds=reply.run_seconds, crash=crash))
        if client.link.home == "borrowed":
            self._owner.app.exit(
                message=Text(visible(self.scene.failure.message)) if self.scene.failure else None
            )  # there is no way to load it again


def _on(link: Link, state: State) -> Scene:
    scene = Scene(state, home=link.home)
    return scene.choosing(remark=link.remark) if link.remark else scene


def _for_another_model(scene: Scene, spec: ModelSpec) -> State:
    """The text, the view and its options stay. Random ids mean nothing in another vocabulary."""
    state = with_own_text(scene).prompting(decoder_text=None).state
    return State(
        spec,
        state.prompt,
        state.uses_sample,
        state.view,
        incoming=state.incoming,
        sampling=state.sampling,
        compared=state.compared,
        options=for_another_model(state.options),
        first_model=state.first_model,
    )


def _nest_uncollected(tree: Tree) -> None:
    with collector_paused():
        outline_of(tree)
        gc.freeze()
