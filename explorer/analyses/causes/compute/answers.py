"""The causes of one run's answer, by any method."""

from collections.abc import Callable

from msgspec.structs import replace

from explorer.analyses.causes.compute.changes import Changes
from explorer.analyses.causes.compute.direct import Direct
from explorer.analyses.causes.compute.estimates import GradientPass
from explorer.analyses.causes.compute.metric import Metric
from explorer.analyses.causes.compute.saliency import saliency
from explorer.analyses.causes.compute.sweeps import Sweep
from explorer.analyses.causes.question import AskCauses, methods_to_try
from explorer.analyses.causes.results import Causes
from explorer.errors import ExplorerError, Fatal, Unavailable
from explorer.inputs.tokenizer import Tokenizer
from explorer.records.inputs import Prompt, RunId, shared_start
from explorer.runtime.capture import Capture
from explorer.runtime.jobs import Job
from explorer.runtime.run import RecordedRun

_SHOWN_TOKENS = 24


def causes(run: RecordedRun, question: AskCauses) -> Job[Causes]:
    """Without a method, by the first that works for this model."""
    readout, reasons = run.outputs_at(question.position).readout, list[Unavailable]()
    has_baseline = question.baseline is not None
    for method in methods_to_try(question.method, question.metric, has_baseline, question.parts, question.estimate):
        metric = Metric(readout, method, question)
        if reasons:
            metric.notes.append(f"{_first_sentence(reasons[0])}. So this is {method}.")
        try:
            yield from _by_its_method(metric, question, run.still_wanted)
            return
        except Unavailable as reason:
            reasons.append(Unavailable(str(reason)))  # without the traceback, which holds a whole pass
    raise reasons[0]


def _by_its_method(metric: Metric, question: AskCauses, still_wanted: Callable[[], bool]) -> Job[Causes]:
    if metric.method == "direct":
        yield Direct(metric).causes()
    elif metric.method == "saliency":
        yield saliency(metric)
    else:
        sweep = _sweep(metric, question, still_wanted)
        yield from [replace(sweep.so_far(), is_estimate=True)] if question.estimate else sweep.job()


def _sweep(metric: Metric, question: AskCauses, still_wanted: Callable[[], bool]) -> Sweep:
    """Only the app shows a sweep as it fills in, so a result has no estimate unless that is what was asked for."""
    text, run = metric.capture, metric.capture.run
    if question.baseline is not None:
        assert question.given is not None
        baseline = replace(question.given.prompt, text=question.baseline)
        run = baseline_run(metric.readout.tokenizer, text.run, baseline)
        if run.ids == text.run.ids:
            metric.notes.append("The baseline has the same tokens as the text, so there is nothing to restore.")
    changes = Changes(text, question.baseline is not None, question.parts)
    capture: Capture | None = None
    if question.estimate or not question.is_result:
        try:
            capture = GradientPass(metric, run, changes, still_wanted)
        except Fatal:
            raise
        except ExplorerError as reason:
            if question.estimate:
                why = _first_sentence(reason)
                raise Unavailable(f"{why}. So there is no estimate, but the exact sweep needs no gradient.") from reason
    capture = capture or (text.like(run, still_wanted) if changes.restores else text)
    return Sweep(metric, capture, changes, question.parts)


def _first_sentence(reason: Exception) -> str:
    return str(reason).partition(". ")[0].rstrip(".")


def baseline_run(tokenizer: Tokenizer, run: RunId, prompt: Prompt) -> RunId:
    """The baseline's prompt is the text's own but for its words: in the same form, and with the same second text."""
    encoding = tokenizer.read(prompt, "cut")
    if len(encoding.input.ids) != len(run.ids):
        start = max(shared_start(run.ids, encoding.input.ids) - _SHOWN_TOKENS // 2, 0)
        text, other = (
            ("…" if start else "")
            + "|".join(tokenizer.labels(ids[start : start + _SHOWN_TOKENS]))
            + ("…" if len(ids) > start + _SHOWN_TOKENS else "")
            for ids in (run.ids, encoding.input.ids)
        )
        raise ExplorerError(
            f"The baseline must have as many tokens as the text. The text has {len(run.ids):,}: {text}. "
            f"The baseline has {len(encoding.input.ids):,}: {other}."
        )
    # With the text's own positions, or those would differ too.
    return replace(RunId.of(encoding.input, run.edits), padded=None, position_ids=run.position_ids)
