"""The answers that the app has, by question. Going back to a head or a text draws it without asking again."""

from dataclasses import dataclass, field
from typing import Any, Self

from explorer.records.base import Record
from explorer.records.questions import Question, RunQuestion
from explorer.records.status import Failure

_EARLIER_KEPT = 64


@dataclass(frozen=True)
class Answers:
    by_question: dict[Question, Record] = field(default_factory=dict)
    """Oldest first."""
    latest: dict[type, Question] = field(default_factory=dict)
    """Of each kind, the one to draw while the next is on its way. An export's isn't among them."""

    def last(self, kind: type) -> tuple[Any, Record | None]:
        question = self.latest.get(kind)
        return question, self.by_question[question] if question else None

    def adding(self, question: Question, answer: Record, is_ahead: bool = False) -> Self:
        """One that was asked ahead isn't drawn until it is wanted."""
        latest = self.latest if question.is_result or is_ahead else self.latest | {type(question): question}
        # By hash, since comparing two questions compares all their ids.
        kept, shown = dict(self.by_question), set(latest.values())
        kept.pop(question, None)
        kept[question] = answer
        earlier = [one for one in kept if not one.is_result and one not in shown]
        worth = [one for one in earlier if _is_worth_keeping(one, kept[one])]
        for one in set(earlier) - set(worth[-_EARLIER_KEPT:]):
            del kept[one]
        return type(self)(kept, latest)

    def without(self, *questions: Question) -> Self:
        kept = {one: record for one, record in self.by_question.items() if one not in questions}
        return type(self)(kept, {kind: one for kind, one in self.latest.items() if one in kept})


def _is_worth_keeping(question: Question, answer: Record) -> bool:
    """A failure may not come again, and an answer about a whole text, and not its run, can be megabytes."""
    return (
        isinstance(question, RunQuestion)
        and question.is_cached
        and not (answer.is_partial or isinstance(answer, Failure))
    )
