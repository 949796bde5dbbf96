"""Questions about two models."""

from explorer.records.inputs import Other
from explorer.records.options import Position, Top
from explorer.records.questions import Needs, Question, RunQuestion


class AskComparison(Question, frozen=True):
    """Print two models' parameters, configs and changed weights. With a text, also what each makes of it."""

    other: Other
    position: Position = None
    top: Top = 10
    text = "optional"

    @property
    def needs(self) -> Needs:
        return "weights" if self.given else "tokenizer"


class AskDesigns(Question, frozen=True):
    other: Other
    text = "none"

    @property
    def needs(self) -> Needs:
        return "tokenizer"


class AskWeightChanges(AskDesigns, frozen=True):
    pass


class AskBothAnswers(RunQuestion, frozen=True):
    other: Other
    position: int
    is_cached = False


class AskShifts(RunQuestion, frozen=True):
    other: Other
    is_slow = True
    is_cached = False
