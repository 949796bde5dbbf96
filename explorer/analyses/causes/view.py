"""What each part of the model does to one answer, as a map beside ranked bars."""

import dataclasses
from typing import Any

from msgspec import structs
from rich.segment import Segment

from explorer.analyses.causes.draw import causes_panel, neighbour, ranked, ranking_panel
from explorer.analyses.causes.question import AskCauses, CausesOptions
from explorer.analyses.causes.results import FALLBACKS, METRICS_OF, Causes, Method, MetricName, Part, Parts
from explorer.app.cursor import stepped
from explorer.app.scene import Scene
from explorer.app.views.base import Dialog, Layout, Panels, Typing
from explorer.app.views.notices import Notice, dated, latest
from explorer.app.views.output import OutputView
from explorer.app.widgets.vocabulary import choose_token
from explorer.drawing import palette
from explorer.drawing.lines import Line, refoot, retitle
from explorer.records.inputs import RunId
from explorer.records.questions import Question
from explorer.records.sites import Kind
from explorer.records.status import Failure
from explorer.records.tasks import OVER_VOCABULARY

_METHODS: dict[str, tuple[Method, Parts]] = {
    "direct": ("direct", "heads"),
    "ablation": ("ablation", "heads"),
    "patch heads": ("patching", "heads"),
    "patch stream": ("patching", "residual"),
    "saliency": ("saliency", "heads"),
}
_CANCELLED = "cancelled · r starts it again"
_ADVICE = "m turns to the next method."


class CausesView(OutputView):
    dispensable = ("layer", "head", "token", "versus", "attention")

    def __init__(self) -> None:
        self._in_ranking = False
        self._metric: MetricName | None = None
        """The one that the user chose. While the method lacks it, it waits for the next that has it."""
        self._fallbacks = list(FALLBACKS)
        """The methods to turn to on a refusal. Empty once the user has chosen one."""
        self._picked: tuple[Part, tuple[int, int]] | None = None
        """A part that the shared cursor can't name, for as long as that stays on this layer and head."""

    @property
    def split_from(self) -> int:
        return 110

    def side_width(self, width: int) -> int:
        return max(width // 3, 40)

    def offers(self, word: str, scene: Scene) -> bool:
        useful = {
            "baseline": _options(scene).shown[0] == "patching",
            "off": self.is_on_a_head(scene),
            "attention": self.is_on_a_head(scene),
            "layer": True,
            "head": True,
        }
        return useful.get(word, super().offers(word, scene))

    def questions_about(self, run: RunId, scene: Scene, layout: Layout) -> list[Question]:
        return [question] if (question := _question(scene)) else []

    def draw(self, scene: Scene, layout: Layout) -> Panels | Notice:
        options, title = _options(scene), _methods_line(scene)
        found = self.decoder_notice(scene) or latest(scene, AskCauses, Causes, _ADVICE)
        if scene.run and options.shown[0] == "patching" and not options.baseline:
            found = Notice(
                "Patching restores parts of this text's run into that of a baseline, a text of as many tokens.",
                advice=f"B writes one. {_ADVICE}",
            )
        elif (
            scene.last(AskCauses)[0]
            and scene.run
            and not scene.is_cancelled
            and not _is_alike(scene.last(AskCauses)[0], _question(scene))
        ):
            found = Notice("running…", advice="Esc cancels.")
        elif scene.is_cancelled and (so_far := _record(scene)):
            found = so_far, True
        if isinstance(found, Notice):
            return found._replace(title=title)
        (record, current), residual = found, options.shown[1] == "residual"
        cursor = self._cursor(scene)
        main = causes_panel(record, residual, *layout.main, layout.colours, cursor, title) if layout.main else []
        side = ranking_panel(record, residual, *layout.side, cursor, self._in_ranking) if layout.side else []
        panels = main, side if main else retitle(side, title)
        if scene.is_cancelled:
            return Panels(*(panel and refoot(panel, [Segment(_CANCELLED, palette.WARNING)]) for panel in panels))
        return Panels(*(panel and dated(panel, current) for panel in panels))

    def absorb(self, scene: Scene) -> Scene:
        scene = self._past_refusal(scene)
        # Direct effects are all in the decoder.
        starts_there = scene.state.kind is None or _options(scene).shown[0] == "direct"
        return (
            scene.choosing(kind="decoder") if scene.in_decoder and scene.kind == "encoder" and starts_there else scene
        )

    def _past_refusal(self, scene: Scene) -> Scene:
        method, question = _options(scene).shown[0], _question(scene)
        answer = scene.answer_to(question) if question else None
        if not (isinstance(answer, Failure) and answer.is_unavailable and method in self._fallbacks):
            return scene
        self._fallbacks.remove(method)
        if not self._fallbacks:
            return scene
        other = self._fallbacks[0]
        return self._with_method(scene, other).choosing(
            remark=f"The {method} method doesn't work here, so this is {other}."
        )

    def move(self, scene: Scene, steps: int) -> Scene:
        """Down the ranking, from its top."""
        if (record := _record(scene)) is None or not (effects := ranked(record, _is_residual(scene))):
            return scene
        cursor, places = self._cursor(scene), [effect.place for effect in effects]
        part = places[stepped(places.index(cursor), steps, len(places)) if cursor in places and self._in_ranking else 0]
        self._in_ranking = True
        return self._pick(scene, part)

    def step_layer(self, scene: Scene, steps: int) -> Scene:
        return self._step_on_map(scene, steps, 0) or super().step_layer(scene, steps)

    def step_head(self, scene: Scene, steps: int) -> Scene:
        return self._step_on_map(scene, 0, steps) or super().step_head(scene, steps)

    def is_on_a_head(self, scene: Scene) -> bool:
        return self._cursor(scene).part == "head"

    def select(self, scene: Scene) -> Scene:
        if not self.is_on_a_head(scene):
            return scene.choosing(remark="Only a head has attention to open. Select one first.")
        position = scene.cursor if scene.in_decoder else scene.state.decoder_position
        return scene.choosing(view="attention", decoder_position=position)

    def _step_on_map(self, scene: Scene, down: int, across: int) -> Scene | None:
        self._in_ranking, record = False, _record(scene)
        part = neighbour(record, _is_residual(scene), self._cursor(scene), down, across) if record else None
        return self._pick(scene, part) if part else None

    def _pick(self, scene: Scene, part: Part) -> Scene:
        layer = scene.state.layer if part.layer is None else part.layer
        head = scene.state.head if part.head is None else part.head
        self._picked = part, (layer, head)
        return scene.choosing(layer=layer, head=head, kind=part.kind or scene.state.kind)

    def go_back(self, scene: Scene) -> Scene | None:
        question, options = _question(scene), _options(scene)
        if (question and scene.is_open(question)) or (options.target is None and options.versus is None):
            return None
        return _aiming(scene, target=None, versus=None)

    def next_method(self, scene: Scene, steps: int) -> Scene:
        methods, options = list(_METHODS.values()), _options(scene)
        method, parts = methods[(methods.index(options.shown) + steps) % len(methods)]
        self._picked, self._in_ranking, self._fallbacks = None, False, []
        return self._with_method(scene, method, parts)

    def edit_baseline(self, scene: Scene) -> Typing | Scene:
        """It starts as the text itself, since it usually differs by a word."""
        if scene.prompt is None:
            return scene
        scene = scene.setting(baseline=_options(scene).baseline or scene.prompt.text)
        return Typing(self._with_method(scene, "patching", _options(scene).shown[1]), "baseline")

    def shows_editor(self, option: str, scene: Scene) -> bool:
        return _options(scene).shown[0] == "patching"

    def aim(self, scene: Scene, role: str) -> Dialog | Scene:
        """Tokens are searched for, and labels taken in turn."""
        if scene.task in OVER_VOCABULARY:
            effect = "makes it the target" if role == "target" else "sets it against the target"
            return choose_token(scene, effect, lambda scene, id: _aiming(scene, **{role: id}))
        if scene.task == "question-answering":
            return scene.choosing(remark="The target here is always the likeliest answer.")
        return self._next_label(scene, role)

    def _with_method(self, scene: Scene, method: Method, parts: Parts = "heads") -> Scene:
        self._metric = _options(scene).metric or self._metric
        metric = self._metric if self._metric in METRICS_OF[method] else None
        return _aiming(scene, method=method, parts=None if parts == "heads" else parts, metric=metric)

    def next_metric(self, scene: Scene) -> Scene:
        if not isinstance(record := scene.last(AskCauses)[1], Causes):
            self._metric = None
            return _aiming(scene, metric=None)
        metrics = record.metrics
        chosen = _options(scene).metric
        now = chosen if chosen is not None and chosen in metrics else record.metric_name
        return _aiming(scene, metric=metrics[(metrics.index(now) + 1) % len(metrics)])

    def _next_label(self, scene: Scene, role: str) -> Scene:
        """The one set against the target goes through none, too."""
        if not isinstance(record := scene.last(AskCauses)[1], Causes) or record.target is None:
            return scene
        now, shown = getattr(_options(scene), role), getattr(record, role)
        now = shown and shown.id if isinstance(now, str) else now
        if role == "target":
            return _aiming(scene, target=((record.target.id if now is None else now) + 1) % record.classes)
        later = (id for id in range(0 if now is None else now + 1, record.classes) if id != record.target.id)
        return _aiming(scene, versus=next(later, None))

    def _cursor(self, scene: Scene) -> Part:
        state = scene.state
        if self._picked and self._picked[1] == (state.layer, state.head):
            return self._picked[0]
        if _options(scene).shown[0] == "saliency":
            return Part("token", position=scene.position, kind=scene.kind and "encoder")
        if _is_residual(scene):
            kind: Kind | None = "decoder" if scene.kind == "cross" else scene.kind
            return Part("residual", state.layer, None, scene.cursor if kind == "decoder" else scene.position, kind)
        return Part("head", state.layer, state.head, kind=scene.kind)


def _is_residual(scene: Scene) -> bool:
    return _options(scene).shown[1] == "residual"


def _options(scene: Scene) -> CausesOptions:
    return scene.options(CausesOptions)


def _aiming(scene: Scene, **options: Any) -> Scene:
    """Another question also ends a cancelled one."""
    return dataclasses.replace(scene.setting(**options), cancelled_run=None)


def _question(scene: Scene) -> AskCauses | None:
    options = _options(scene)
    method, parts = options.shown
    if scene.run is None or (method == "patching" and not options.baseline):
        return None
    question = AskCauses(
        scene.run, method, options.metric, None, options.target, options.versus, position=scene.output_position
    )
    if method == "patching":
        return structs.replace(question, baseline=options.baseline, parts=parts, given=scene.given)
    return question


def _is_alike(asked: AskCauses, wanted: AskCauses | None) -> bool:
    """Only an earlier text's picture stays up, since that says so. Another position's or method's would mislead."""
    if wanted is None or (asked.method, asked.parts) != (wanted.method, wanted.parts):
        return False
    return asked == wanted or asked.run != wanted.run


def _record(scene: Scene) -> Causes | None:
    answer = scene.answer_to(question) if (question := _question(scene)) else None
    return answer if isinstance(answer, Causes) else None


def _methods_line(scene: Scene) -> Line:
    options, line = _options(scene), list[Segment]()
    for name, method in _METHODS.items():
        is_open = method == options.shown
        line += [
            Segment(f"[{name}]", palette.CHOSEN) if is_open else Segment(name, palette.MUTED),
            Segment(" · ", palette.BORDER),
        ]
    return line[:-1]
