"""Each method of finding causes, for one prompt or for many."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import zip_longest
from statistics import fmean, stdev

from msgspec.structs import replace

from explorer.engine.causes.direct import Direct
from explorer.engine.causes.metric import Metric
from explorer.engine.causes.saliency import saliency
from explorer.engine.causes.sweeps import Sweep
from explorer.engine.jobs import Job
from explorer.errors import ExplorerError
from explorer.records.causes import Causes, Part, check_method, effect_of
from explorer.records.inputs import Method, Parts, Prompt, RunId, shared_start
from explorer.tokenizing.reader import Reader

_SHOWN_TOKENS = 24
_UNEVEN = "The prompts differ in length, so a position's figures are of those that have it."


def causes(
    metric: Metric, method: Method, baseline: Prompt | None, parts: Parts | None, still_wanted: Callable[[], bool]
) -> Job[Causes]:
    check_method(method, baseline is not None, parts)
    if method == "direct":
        yield Direct(metric).causes()
    elif method == "saliency":
        yield saliency(metric)
    elif baseline is None:
        yield from Sweep(metric).job()
    else:
        other = _baseline(metric.readout.reader, metric.capture.run, baseline)
        if other.ids == metric.capture.run.ids:
            metric.notes.append("The baseline has the same tokens as the text, so there is nothing to restore.")
        yield from Sweep(metric, metric.capture.like(other, still_wanted), parts).job()


def _baseline(reader: Reader, run: RunId, prompt: Prompt) -> RunId:
    reading = reader.read(prompt, "cut")
    if len(reading.run.ids) != len(run.ids):
        start = max(shared_start(run.ids, reading.run.ids) - _SHOWN_TOKENS // 2, 0)
        text, other = (
            "…" * bool(start)
            + "|".join(reader.labels(ids[start : start + _SHOWN_TOKENS]))
            + "…" * (len(ids) > start + _SHOWN_TOKENS)
            for ids in (run.ids, reading.run.ids)
        )
        raise ExplorerError(
            f"The baseline must have as many tokens as the text. The text has {len(run.ids):,}: {text}. "
            f"The baseline has {len(reading.run.ids):,}: {other}."
        )
    return reading.run


def averaged(records: Sequence[Causes]) -> Causes:
    values: defaultdict[Part, list[float]] = defaultdict(list)
    for record in records:
        for effect in record.effects:
            values[effect.place].append(effect.value or 0)
    effects = [effect_of(part, fmean(some), stdev(some) if len(some) > 1 else None) for part, some in values.items()]
    baselines = [record.baseline_metric for record in records if record.baseline_metric is not None]
    notes = dict.fromkeys(note for record in records for note in record.notes)
    uneven = any(len(some) < len(records) for some in values.values())
    longest = max(records, key=lambda record: len(record.labels))
    return replace(
        longest,
        position=None,
        target=None,
        versus=None,
        metric=fmean(record.metric for record in records),
        effects=effects,
        labels=_in_common([record.labels for record in records]),
        decoder_labels=_in_common([record.decoder_labels or [] for record in records]) or None,
        baseline_metric=fmean(baselines) if baselines else None,
        prompts=len(records),
        notes=(*notes, *[_UNEVEN] * uneven),
    )


def _in_common(texts: list[list[str]]) -> list[str]:
    return [labels[0] if len(set(labels)) == 1 else "…" for labels in zip_longest(*texts)]
