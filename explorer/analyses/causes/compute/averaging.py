"""Each effect's mean and spread over many prompts."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from statistics import fmean, stdev

from msgspec.structs import replace

from explorer.analyses.causes.results import Causes, Effect, Part, cautions, effect_of, share_of

_MOST_NOTES = 8


def averaged(records: Sequence[Causes], from_end: bool, fixed: int) -> Causes:
    """Positions are the longest text's. `from_end` lines all but the first `fixed` up at the texts' last token."""
    longest = max(records, key=lambda record: len(record.labels))
    by_part: defaultdict[Part, list[tuple[Effect, float]]] = defaultdict(list)
    for record in (longest, *(record for record in records if record is not longest)):
        shift = len(longest.labels) - len(record.labels) if from_end else 0
        gap = 0 if record.baseline_metric is None else record.metric - record.baseline_metric
        for effect in record.effects:
            by_part[_shifted(effect.place, shift, fixed)].append((effect, gap))
    notes = _notes_of(records)
    if any(len(some) < len(records) for some in by_part.values()):
        notes.append(
            f"The prompts differ in length, and are lined up at their {'last' if from_end else 'first'} token. "
            "A position's figures are of the prompts that reach it."
        )
    mean = replace(
        longest,
        position=None,
        target=None,
        versus=None,
        metric=fmean(record.metric for record in records),
        effects=[_mean_effect(part, some) for part, some in by_part.items()],
        labels=longest.labels[:fixed] + _in_common([record.labels[fixed:] for record in records], from_end),
        decoder_labels=_in_common([record.decoder_labels or [] for record in records], from_end=False) or None,
        baseline_metric=_mean(record.baseline_metric for record in records),
        probability=_mean(record.probability for record in records),
        baseline_probability=_mean(record.baseline_probability for record in records),
        rounding=_mean(record.rounding for record in records),
        prompts=len(records),
    )
    return replace(mean, notes=(*notes, *cautions(mean)))


def _shifted(part: Part, shift: int, fixed: int) -> Part:
    """A decoder's positions count from its start token, whatever the encoder reads."""
    if part.position is None or part.position < fixed or part.kind == "decoder":
        return part
    return replace(part, position=part.position + shift)


def _mean_effect(part: Part, with_gaps: list[tuple[Effect, float]]) -> Effect:
    effects, gaps = zip(*with_gaps, strict=True)
    values = [effect.value or 0 for effect in effects]
    is_estimate = any(effect.is_estimate for effect in effects)
    return effect_of(
        part,
        fmean(values),
        spread=stdev(values) if len(values) > 1 else None,
        count=len(values),
        probability=None if is_estimate else _mean(effect.probability for effect in effects),
        recovered=share_of(fmean(values), fmean(gaps)),
        is_estimate=is_estimate,
    )


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _notes_of(records: Sequence[Causes]) -> list[str]:
    """Without each one's cautions, which the mean's replace."""
    own = (note for record in records for note in record.notes if note not in cautions(record))
    notes = list(dict.fromkeys(own))
    if len(notes) <= _MOST_NOTES + 1:
        return notes
    return [*notes[:_MOST_NOTES], f"Single prompts have {len(notes) - _MOST_NOTES:,} more notes."]


def _in_common(texts: list[list[str]], from_end: bool) -> list[str]:
    step = -1 if from_end else 1
    columns = (set(labels) - {None} for labels in zip_longest(*(text[::step] for text in texts)))
    return [labels.pop() if len(labels) == 1 else "…" for labels in columns][::step]
