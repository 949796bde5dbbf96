"""Which parts of a model make an answer what it is."""

from typing import Literal, get_args

from msgspec import Struct

from explorer.errors import ExplorerError
from explorer.records.base import Record
from explorer.records.inputs import Kind, Method, Parts
from explorer.records.prediction import Candidate
from explorer.records.tasks import Task

PartName = Literal["head", "mlp", "embedding", "bias", "residual", "token"]


class Part(Struct, frozen=True, gc=False):
    """A coordinate that doesn't apply is None. A residual without a position is the whole stream."""

    part: PartName
    layer: int | None = None
    head: int | None = None
    position: int | None = None
    kind: Kind | None = None

    @property
    def place(self) -> "Part":
        """Without what a subclass adds."""
        return Part(self.part, self.layer, self.head, self.position, self.kind)


class Effect(Part, frozen=True, kw_only=True, gc=False):
    value: float | None
    """None until a sweep has come to it."""
    spread: float | None = None
    """Over several prompts, the standard deviation."""


class Causes(Record, frozen=True):
    method: Method
    task: Task
    position: int | None
    target: Candidate | None
    versus: Candidate | None
    """Both are None over several prompts."""
    metric: float
    effects: list[Effect]
    labels: list[str]
    decoder_labels: list[str] | None = None
    baseline_metric: float | None = None
    prompts: int = 1
    classes: int = 0

    @property
    def is_partial(self) -> bool:
        return any(effect.value is None for effect in self.effects)


def effect_of(part: Part, value: float | None, spread: float | None = None) -> Effect:
    return Effect(part.part, part.layer, part.head, part.position, part.kind, value=value, spread=spread)


def check_method(method: str, has_baseline: bool, parts: str | None) -> None:
    if method not in get_args(Method):
        raise ExplorerError(f"{method!r} isn't a method. Choose {', '.join(get_args(Method))}.")
    if method == "patching" and not has_baseline:
        raise ExplorerError(
            "Patching needs a baseline: a text of as many tokens. Give --baseline (in the app, press B)."
        )
    if method != "patching" and (has_baseline or parts):
        raise ExplorerError(f"Only patching takes a baseline, or a choice of parts. Leave that out for {method}.")
    if parts not in (None, *get_args(Parts)):
        raise ExplorerError(f"Patching can't restore {parts!r}. Choose heads or residual.")
