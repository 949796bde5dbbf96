"""What every question has, and those that the app itself asks. A question says everything its answer depends on."""

from typing import ClassVar, Literal

from msgspec import Struct

from explorer.records.base import Record
from explorer.records.inputs import Given, RunId
from explorer.records.sites import Kind

Needs = Literal["files", "modules", "tokenizer", "weights"]
"""How much of a model must have loaded."""


class Question(Struct, frozen=True, kw_only=True):
    """A subclass's fields are its options, and its docstring is its command's help."""

    given: Given | None = None
    """The text as the user gave it. A question for the screen can do with the ids of its run."""
    is_result: bool = False
    """Whether the answer leaves the program, and so needs all its notes and its provenance."""

    computed_in: ClassVar[str] = ".compute"
    """The module that answers it, beside the question's own. It is imported when the question is first asked."""
    text: ClassVar[Literal["required", "optional", "none"]] = "required"
    has_command: ClassVar[bool] = True
    """False for a variant of a command's question that no command line can ask."""
    is_quick: ClassVar[bool] = False
    """It needs no weights, and doesn't wait for its turn at the model."""
    is_slow: ClassVar[bool] = False
    """It takes long even on a run that has been made."""

    @property
    def needs(self) -> Needs:
        return "tokenizer" if self.is_quick else "weights"

    @property
    def in_place_of_text(self) -> str | None:
        """The option that brings its own texts, if one is given."""
        return None

    def check(self) -> None:
        """Refuses options that don't go together, before anything is loaded."""

    def status(self, so_far: Record) -> str:
        """What a command says while the answer is partial."""
        return "running"


class RunQuestion(Question, frozen=True):
    run: RunId
    is_cached: ClassVar[bool] = True
    """Whether the app may draw an earlier answer again. A second model's files can have changed meanwhile."""


def run_of(question: Question | None) -> RunId | None:
    return question.run if isinstance(question, RunQuestion) else None


class _Core(Question, frozen=True):
    computed_in = "explorer.service.compute"


class AskInfo(_Core, frozen=True):
    with_weights: bool = False

    @property
    def needs(self) -> Needs:
        return "weights" if self.with_weights else "tokenizer"


class AskEncoding(_Core, frozen=True):
    is_quick = True


class AskEditedPrompt(_Core, frozen=True):
    """The prompt that has this id at this position, which may be just past the end."""

    position: int
    id: int
    is_quick = True


class AskVocabulary(_Core, frozen=True):
    provisional: bool
    is_quick = True


class AskAttentionShape(RunQuestion, frozen=True):
    kind: Kind | None
    computed_in = _Core.computed_in
    is_slow = True  # the first question about a decoder has it write its text


class AskOutputText(RunQuestion, frozen=True):
    computed_in = _Core.computed_in
    is_slow = True


class AllowDownload(Question, frozen=True):
    """The user's yes to a large download. It has no answer."""
