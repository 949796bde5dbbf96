"""One measurement, as a line of a Markdown table."""

from typing import NamedTuple

HEADER = "| Work | Through | Ours | Baseline | Ratio | Target | Met |\n|---|---|---|---|---|---|---|"


class Row(NamedTuple):
    work: str
    through: str
    ours: float
    unit: str
    peer: str = ""
    theirs: float | None = None
    ratio_wanted: float | None = None
    limit: float | None = None

    def __str__(self):
        baseline = ratio = target = ""
        met = None
        if self.ratio_wanted is not None:
            baseline, target = f"{self.peer}: not installed", f"{self.ratio_wanted}×"
        if self.theirs is not None:
            baseline, ratio = f"{self.peer}: {self._amount(self.theirs)}", f"{self.theirs / self.ours:.2f}×"
            met = None if self.ratio_wanted is None else self.theirs / self.ours >= self.ratio_wanted
        if self.limit is not None:
            target, met = f"≤ {self.limit} {self.unit}", self.ours <= self.limit
        verdict = {True: "yes", False: "NO", None: ""}[met]
        return f"| {' | '.join((self.work, self.through, self._amount(self.ours), baseline, ratio, target, verdict))} |"

    def _amount(self, value):
        return f"{value:,.0f} {self.unit}" if value >= 20 or value == 0 else f"{value:.2f} {self.unit}"
