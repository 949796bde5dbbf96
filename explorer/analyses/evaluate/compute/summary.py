"""The figures over all rows."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from msgspec.structs import replace

from explorer.analyses.evaluate.results import CalibrationBin, Histogram, ScoredRow, Summary
from explorer.records.scores import perplexity_of

_HISTOGRAM_BINS = 16
_CALIBRATION_BINS = 10


def summary_of(rows: Sequence[ScoredRow], labels: list[str] | None) -> Summary:
    """A classifier has `labels`."""
    summary = Summary(len(rows), sum(row.tokens for row in rows), histogram=_histogram(rows))
    if labels is None and rows:
        loss = sum((row.loss or 0) * row.tokens for row in rows) / summary.tokens
        return replace(summary, loss=loss, perplexity=perplexity_of(loss))
    if labels is None or not (labelled := [row for row in rows if row.label is not None]):
        return summary
    ids, confusion = {name: id for id, name in enumerate(labels)}, [[0] * len(labels) for _ in labels]
    for row in labelled:
        if row.label and row.prediction:
            confusion[ids[row.label]][ids[row.prediction]] += 1
    bins = _calibration(labelled)
    return replace(
        summary,
        loss=fmean(row.loss or 0 for row in labelled),
        labelled=len(labelled),
        accuracy=_accuracy(labelled),
        labels=labels,
        confusion=confusion,
        calibration=bins,
        calibration_error=sum(one.rows * abs(one.accuracy - one.probability) for one in bins) / len(labelled),
    )


def _accuracy(rows: Sequence[ScoredRow]) -> float:
    return fmean(row.prediction == row.label for row in rows)


def _calibration(rows: Sequence[ScoredRow]) -> list[CalibrationBin]:
    by_bin = defaultdict(list)
    for row in rows:
        if row.prediction is not None:
            by_bin[min(int((row.probability or 0) * _CALIBRATION_BINS), _CALIBRATION_BINS - 1)].append(row)
    return [
        CalibrationBin(at / _CALIBRATION_BINS, len(some), fmean(row.probability or 0 for row in some), _accuracy(some))
        for at, some in sorted(by_bin.items())
    ]


def _histogram(rows: Sequence[ScoredRow]) -> Histogram | None:
    losses = [row.loss for row in rows if row.loss is not None]
    values = np.array(losses or [row.probability or 0 for row in rows], dtype=float)
    if not (values := values[np.isfinite(values)]).size:
        return None
    end = (float(values.max()) or 1) if losses else 1
    counts = np.histogram(values, _HISTOGRAM_BINS, (0, end))[0].tolist()
    return Histogram("loss" if losses else "probability", 0, end, counts)
