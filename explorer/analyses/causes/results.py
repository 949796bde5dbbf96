"""Which parts of a model make an answer what it is."""

from collections.abc import Iterator
from typing import Any, Literal, get_args

from msgspec import Struct

from explorer.records.base import Record, Row, rows_of
from explorer.records.prediction import Candidate
from explorer.records.sites import Kind
from explorer.records.tasks import Task

Method = Literal["direct", "ablation", "patching", "saliency"]


MetricName = Literal["logprob", "prob", "centred", "logit", "kl"]
"""What Causes measures of the target. With another set against it, the difference between the two."""


Parts = Literal["heads", "residual"]
"""What patching restores. The heads come with the MLPs."""

PartName = Literal["head", "mlp", "embedding", "bias", "residual", "token"]

METRICS_OF: dict[Method, tuple[MetricName, ...]] = {
    "direct": ("centred", "logit"),  # only these are sums
    "ablation": get_args(MetricName),
    "patching": get_args(MetricName),
    "saliency": ("logprob", "prob", "centred", "logit"),  # a KL divergence is flat at the text itself
}
FALLBACKS: tuple[Method, ...] = ("direct", "ablation", "saliency")
"""Where no method was chosen, the first of these that works for the model."""
_SMALLEST_GAP = 1e-3
_CERTAIN = 0.99
_ESTIMATED = "≈ marks an estimate, from one gradient. In early layers it can miss the largest effect, or flip its sign."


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

    @property
    def is_whole_stream(self) -> bool:
        return self.part == "residual" and self.position is None


class Effect(Part, frozen=True, kw_only=True, gc=False):
    value: float | None
    """None until a sweep has come to it."""
    spread: float | None = None
    """Over several prompts, the standard deviation."""
    count: int = 1
    """How many prompts have this part."""
    probability: float | None = None
    """The target's, with this part ablated or patched."""
    recovered: float | None = None
    """In patching, the value as a share of the way from the baseline's metric to the text's."""
    is_estimate: bool = False
    """Whether the value is only gradient · change in activation."""

    @property
    def is_exact(self) -> bool:
        return self.value is not None and not self.is_estimate


class Causes(Record, frozen=True):
    method: Method
    task: Task
    position: int | None
    target: Candidate | None
    versus: Candidate | None
    """Both are None over several prompts."""
    metric_name: MetricName
    metric: float
    effects: list[Effect]
    labels: list[str]
    decoder_labels: list[str] | None = None
    baseline_metric: float | None = None
    probability: float | None = None
    baseline_probability: float | None = None
    """The target's."""
    is_difference: bool = False
    """Whether another is set against the target."""
    rounding: float | None = None
    """In half precision, how far rounding alone was seen to move the metric."""
    prompts: int = 1
    classes: int = 0
    metrics: tuple[MetricName, ...] = ()
    """All that this method can measure of this head."""
    is_estimate: bool = False
    """Whether only the estimate was asked for, so that no exact values follow."""

    @property
    def is_partial(self) -> bool:
        return not self.is_estimate and not all(effect.is_exact for effect in self.effects)

    @property
    def has_estimates(self) -> bool:
        return any(effect.is_estimate for effect in self.effects)

    def table(self) -> Iterator[Row]:
        rows = rows_of(self.effects, "part kind layer head position value spread count probability recovered")
        for row, effect in zip(rows, self.effects, strict=True):
            yield row | {"metric_name": self.metric_name, "is_estimate": effect.is_estimate}


def effect_of(part: Part, value: float | None, **figures: Any) -> Effect:
    return Effect(part.part, part.layer, part.head, part.position, part.kind, value=value, **figures)


def share_of(effect: float, gap: float) -> float | None:
    """Of the gap between the text's metric and the baseline's. A gap that may be rounding has no shares."""
    return effect / gap if abs(gap) > _SMALLEST_GAP else None


def cautions(record: Causes) -> tuple[str, ...]:
    """Where its figures, though right, are easily misread."""
    notes = [_ESTIMATED] if record.has_estimates else []
    is_saturated = (record.probability or 0) > _CERTAIN and record.metric_name in ("logprob", "prob", "kl")
    if is_saturated and record.method != "patching" and not record.is_difference:
        notes.append(
            "With p this near 1, even a part that matters hardly moves the metric. "
            "Set another answer against the target with --versus, or use --metric centred (in the app, press s)."
        )
    if record.baseline_metric is not None and record.metric_name != "kl" and record.baseline_metric > record.metric:
        notes.append(
            "The baseline favours the target more than the text does, so a part that helps the target recovers a "
            "negative share. The model may not do this task."
        )
    if record.rounding:
        notes.append(
            f"Rounding moves most effects by up to about {record.rounding:.1g}, and a few by much more, so they can "
            "swap places. --dtype float32 is exact."
        )
    return tuple(notes)
