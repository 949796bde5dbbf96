"""The question about an answer's causes, and the view's options."""

from typing import Annotated, get_args

from explorer.analyses.causes.cases import Case, cases_in
from explorer.analyses.causes.results import FALLBACKS, METRICS_OF, Method, MetricName, Parts
from explorer.errors import ExplorerError, check_text
from explorer.records.analysis import ViewOptions
from explorer.records.base import Record
from explorer.records.inputs import Choice, spelled
from explorer.records.options import File, Option, Position
from explorer.records.questions import RunQuestion

_GROUP = "Causes"
_METHODS = "direct, ablation, patching or saliency. By default the first that works for the model."
_METRICS = "logprob, prob, centred, logit or kl. By default logprob, centred for direct, and logit with --versus."
_ESTIMATE = "Only estimate an ablation or a patching sweep, from one gradient. Far quicker, and can be far off."

MethodOption = Annotated[Method | None, Option(_METHODS, _GROUP, "NAME")]
MetricOption = Annotated[MetricName | None, Option(_METRICS, _GROUP, "NAME", is_per_model=True)]
PartsOption = Annotated[
    Parts | None, Option("What patching restores: heads or residual. By default both.", _GROUP, "NAME")
]
Target = Annotated[Choice | None, Option("A token or a label. By default the top one.", _GROUP, "TOKEN", is_token=True)]
Versus = Annotated[Choice | None, Option("Explain the target's lead over this one.", _GROUP, "TOKEN", is_token=True)]
Baseline = Annotated[str | None, Option("For patching: a text of as many tokens.", _GROUP, "TEXT")]


class CausesOptions(ViewOptions, frozen=True):
    method: MethodOption = None
    metric: MetricOption = None
    parts: PartsOption = None
    target: Target = None
    versus: Versus = None
    baseline: Baseline = None

    @property
    def shown(self) -> tuple[Method, Parts]:
        """The method, and which of patching's two maps."""
        method = self.method or methods_to_try(None, self.metric, bool(self.baseline), None)[0]
        return method, (method == "patching" and self.parts) or "heads"

    def check(self) -> None:
        if self.baseline:
            check_text(self.baseline)
        methods_to_try(self.shown[0], self.metric, self.shown[0] == "patching", None)


class AskCauses(RunQuestion, frozen=True):
    """Print what each head, MLP or token does to an answer."""

    method: MethodOption = None
    metric: MetricOption = None
    parts: PartsOption = None
    target: Target = None
    versus: Versus = None
    baseline: Baseline = None
    position: Position = None
    prompts: Annotated[File | None, Option("JSON Lines of text, baseline, target and versus.", _GROUP, "PATH")] = None
    estimate: Annotated[bool, Option(_ESTIMATE, _GROUP)] = False
    is_slow = True

    @property
    def in_place_of_text(self) -> str | None:
        return "--prompts" if self.prompts else None

    @property
    def chosen_method(self) -> Method | None:
        return self.method or ("patching" if self.parts or self.baseline is not None else None)

    def cases(self) -> tuple[list[Case], tuple[str, ...]]:
        """The prompts, with notes on them."""
        assert self.prompts is not None
        choices = {name: getattr(self, name) for name in ("target", "versus")}
        defaults = {name: spelled(one) for name, one in choices.items() if one is not None}
        return cases_in(self.prompts.content, self.prompts.name, {**defaults, "baseline": self.baseline})

    def check(self) -> None:
        in_prompts = self.in_place_of_text is not None and self.chosen_method == "patching"
        methods_to_try(
            self.chosen_method, self.metric, self.baseline is not None or in_prompts, self.parts, self.estimate
        )
        if self.prompts:
            self.cases()

    def status(self, so_far: Record) -> str:
        return "finding causes"


class AskMeanCauses(AskCauses, frozen=True):
    """With prompts from Python, and not from a file."""

    listed: tuple[list[Case], tuple[str, ...]] = ([], ())
    has_command = False

    @property
    def in_place_of_text(self) -> str:
        return "prompts"

    def cases(self) -> tuple[list[Case], tuple[str, ...]]:
        return self.listed


def methods_to_try(
    method: Method | None, metric: MetricName | None, has_baseline: bool, parts: Parts | None, estimate: bool = False
) -> list[Method]:
    """The one that was chosen, or else all that suit the options. Options that don't go together are refused."""
    if metric not in (None, *get_args(MetricName)):
        raise ExplorerError(f"{metric!r} isn't a metric. Choose {', '.join(get_args(MetricName))}.")
    if method is None and not (has_baseline or parts or estimate):
        return [one for one in FALLBACKS if metric in (None, *METRICS_OF[one])]
    method = method or ("patching" if has_baseline or parts else "ablation")
    if method not in get_args(Method):
        raise ExplorerError(f"{method!r} isn't a method. Choose {', '.join(get_args(Method))}.")
    if method == "patching" and not has_baseline:
        raise ExplorerError(
            "Patching needs a baseline: a text of as many tokens. Give --baseline (in the app, press B)."
        )
    if method != "patching" and (has_baseline or parts):
        raise ExplorerError(f"Only patching takes a baseline, or a choice of parts. Leave that out for {method}.")
    if estimate and method not in ("ablation", "patching"):
        raise ExplorerError(f"Only ablation and patching have an estimate. Leave that out for {method}.")
    if parts not in (None, *get_args(Parts)):
        raise ExplorerError(f"Patching can't restore {parts!r}. Choose heads or residual.")
    if metric and metric not in METRICS_OF[method]:
        raise ExplorerError(
            f"The {method} method can't measure {metric}. Choose {' or '.join(METRICS_OF[method])}, or use ablation."
        )
    return [method]
