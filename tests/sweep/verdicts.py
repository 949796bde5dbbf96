"""What a comparison can come to."""

from typing import NamedTuple

import numpy as np

from explorer.errors import Unavailable

TOLERANCE = 2e-5
PASSES, UNAVAILABLE, NOT_BUILT, WRONG = "passes", "not available", "not built", "WRONG"
ALONE = "one text at a time"


class Result(NamedTuple):
    verdict: str
    reason: str = ""
    difference: float = 0.0
    """The largest, in a weight, a probability, or a logit relative to the largest logit."""


class RanAlone(Exception):
    """The numbers are right, but they didn't come from one batch."""


class Mismatch(Exception):
    pass


def judge(comparison, *arguments):
    """A comparison yields differences, and raises at one that is too large."""
    try:
        return Result(PASSES, difference=max(comparison(*arguments)))
    except Unavailable as reason:
        return Result(UNAVAILABLE, str(reason))
    except RanAlone:
        return Result(ALONE)
    except Mismatch as mismatch:
        return Result(WRONG, str(mismatch))


def difference(what, ours, theirs, tolerance=TOLERANCE):
    largest = float(np.abs(ours - theirs).max()) if ours.shape == theirs.shape else np.inf
    if not largest <= tolerance:
        raise Mismatch(f"{what}: off by {largest:.1e}")
    return largest
