"""The causes of one run's answer, by any method."""

from collections.abc import Callable

from msgspec.structs import replace

from explorer.analyses.causes.compute.direct import Direct
from explorer.analyses.causes.compute.metric import Metric
from explorer.analyses.causes.compute.saliency import saliency
from explorer.analyses.causes.compute.sweeps import Sweep
from explorer.analyses.causes.results import Aim, Causes, methods_to_try
from explorer.errors import ExplorerError, Unavailable
from explorer.inputs.tokenizer import Reader
from explorer.records.inputs import Method, Parts, Prompt, RunId, shared_start
from explorer.runtime.jobs import Job
from explorer.runtime.outputs.readout import Readout

_SHOWN_TOKENS = 24


def causes(
    readout: Readout,
    method: Method | None,
    aim: Aim,
    baseline: Prompt | None,
    parts: Parts | None,
    still_wanted: Callable[[], bool],
) -> Job[Causes]:
    """Without a `method`, by the first that works for this model."""
    reasons: list[Unavailable] = []
    for one in methods_to_try(method, aim.metric, baseline is not None, parts):
        metric = Metric(readout, one, aim)
        if reasons:
            metric.notes.append(f"{str(reasons[0]).partition('. ')[0].rstrip('.')}. So this is {one}.")
        try:
            yield from _by_its_method(metric, baseline, parts, still_wanted)
            return
        except Unavailable as reason:
            reasons.append(Unavailable(str(reason)))  # without the traceback, which holds a whole pass
    raise reasons[0]


def _by_its_method(
    metric: Metric, baseline: Prompt | None, parts: Parts | None, still_wanted: Callable[[], bool]
) -> Job[Causes]:
    if metric.method == "direct":
        yield Direct(metric).causes()
    elif metric.method == "saliency":
        yield saliency(metric)
    elif baseline is None:
        yield from Sweep(metric).job()
    else:
        other = baseline_run(metric.readout.reader, metric.capture.run, baseline)
        if other.ids == metric.capture.run.ids:
            metric.notes.append("The baseline has the same tokens as the text, so there is nothing to restore.")
        yield from Sweep(metric, metric.capture.like(other, still_wanted), parts).job()


def baseline_run(reader: Reader, run: RunId, prompt: Prompt) -> RunId:
    encoding = reader.read(prompt, "cut")
    if len(encoding.run.ids) != len(run.ids):
        start = max(shared_start(run.ids, encoding.run.ids) - _SHOWN_TOKENS // 2, 0)
        text, other = (
            "…" * bool(start)
            + "|".join(reader.labels(ids[start : start + _SHOWN_TOKENS]))
            + "…" * (len(ids) > start + _SHOWN_TOKENS)
            for ids in (run.ids, encoding.run.ids)
        )
        raise ExplorerError(
            f"The baseline must have as many tokens as the text. The text has {len(run.ids):,}: {text}. "
            f"The baseline has {len(encoding.run.ids):,}: {other}."
        )
    return replace(encoding.run, padded=None, position_ids=run.position_ids)  # or the positions would differ too
