"""Leads the app through a tour."""

from collections.abc import Sequence

from msgspec import structs
from rich.segment import Segment

from explorer.app.actions import Action
from explorer.app.options import opened
from explorer.app.scene import Scene
from explorer.app.state import State
from explorer.app.tour import Step, Tour
from explorer.drawing import palette, text
from explorer.drawing.lines import Line, heading, spread, width_of, wrap
from explorer.records.inputs import ModelSpec, Other
from explorer.records.prompts import prompt_of
from explorer.records.sites import ablations_of

_WIDEST_CAPTION = 140
_FITTED = "This caption was written for the tour's own model and text."


class Guide:
    def __init__(self, tour: Tour, options: ModelSpec, is_fitted: bool = False) -> None:
        """`options` say how to run its models. A tour that `is_fitted` has another model or text than its own."""
        self.tour, self._options, self.is_fitted = tour, options, is_fitted
        self.at, self.has_ended = -1, False
        self.to_do: list[str] = []
        self.heading_for: int | None = None
        """A step that needs the text of those before it, and waits until they have made that."""

    @property
    def step(self) -> Step:
        return self.tour.step[self.at]

    def go(self, at: int, now: State) -> State:
        """To that step, or first to the one that makes its text."""
        maker = self._maker_for(at)
        has_its_text = self.at >= 0 and self._maker_for(self.at) == maker and at <= self.at + 1
        heading_for = self.heading_for if has_its_text else at
        self.at, self.has_ended = at if has_its_text else maker, False
        self.heading_for = heading_for if heading_for is not None and heading_for > self.at else None
        self.to_do = list(self.step.do)
        return state_of(self.step, self.tour, self._options, now)

    def _maker_for(self, at: int) -> int:
        return next((before for before in range(at, 0, -1) if not self.tour.step[before].keep_text), 0)

    def lines(self, scene: Scene, actions: Sequence[Action], width: int) -> list[Line]:
        if self.has_ended:
            return []
        is_last = self.at == len(self.tour.step) - 1
        back, on = (" ".join(action.key_names[:1]) for action in actions if action.where == ("tour",))
        keys = ([*_hint(back, "back")] if self.at else []) + [*_hint(on, "ends the tour" if is_last else "next")]
        title = [
            Segment("── ", palette.ACCENT),
            *heading(f"{self.at + 1} of {len(self.tour.step)}", text.visible(self.tour.title)),
        ]
        rule = Segment(" " + "─" * (width - width_of(title) - width_of(keys) - 1), palette.ACCENT)
        caption, style = " ".join(self.step.caption.split()), palette.PLAIN
        if scene.failure and scene.connected and scene.state.model:
            caption, style = self._without(scene.state.model.name), palette.WARNING
        body = wrap(caption, min(width - 2, _WIDEST_CAPTION), style)
        if self.is_fitted and style is palette.PLAIN:
            body.append([Segment(_FITTED, palette.MUTED)])
        return [spread([*title, rule], keys, width), *([Segment(" "), *line] for line in body)]

    def _without(self, name: str) -> str:
        others = " ".join(["--model MODEL"] * len(self.tour.models))
        return f"This step needs {name}, which can't be downloaded or opened here. Use another with {others}."


def state_of(step: Step, tour: Tour, options: ModelSpec, now: State) -> State:
    spec = structs.replace(options, name=step.model or tour.model, task=step.task)
    given = None if step.sample else step.text or tour.text
    prompt = prompt_of(given or "", step.pair, step.chat, bos=step.bos, decoder_text=step.decoder_text)
    compared = Other(spec.beside(step.compare)) if step.compare else None
    base = State(spec, prompt, given is None, edits=ablations_of(step.ablate), compared=compared)
    if step.keep_text and now.model:
        base = structs.replace(base, prompt=now.prompt, uses_sample=now.uses_sample, edits=now.edits)
    # A table that is sorted finds its own head.
    if spec == now.model and "sort" not in step.options:
        base = structs.replace(base, layer=now.layer, head=now.head)
    return opened(step.options, base)


def _hint(key: str, effect: str) -> Line:
    return [Segment(f" {key}", palette.CHOSEN), Segment(f" {effect} ", palette.MUTED)]


def within_reach(scene: Scene) -> Scene:
    """A step that was written for one model can name a head or a token that another doesn't have."""
    state = scene.state
    if scene.heads and (state.layer >= len(scene.heads) or state.head >= max(scene.heads)):
        scene = scene.choosing(layer=min(state.layer, len(scene.heads) - 1), head=min(state.head, max(scene.heads) - 1))
    if scene.run and (state.position or 0) >= len(scene.run.ids):
        scene = scene.choosing(position=None)
    return scene
