"""All that there is to draw: the user's choices, and what the worker has said so far."""

from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import msgspec
from msgspec import structs

from explorer.app.answers import Answers
from explorer.app.cursor import carried_over, same_token, stepped
from explorer.app.state import State
from explorer.compat.caching import cached_property
from explorer.errors import from_start
from explorer.records.analysis import ViewOptions
from explorer.records.base import Record
from explorer.records.inputs import Given, Prompt, RunId
from explorer.records.model import ModelInfo, Settings, Tree, sample_in
from explorer.records.positions import AttentionShape, OutputText
from explorer.records.questions import AskAttentionShape, AskEncoding, AskOutputText, Question
from explorer.records.report import LoadReport
from explorer.records.sites import Edit, Kind
from explorer.records.status import Failure, Farewell, Home, Progress
from explorer.records.tasks import WHOLE_TEXT, Task
from explorer.records.tokens import Encoding

Options = TypeVar("Options", bound=ViewOptions)


@dataclass(frozen=True)
class Scene:
    state: State
    progress: Progress = field(default_factory=lambda: Progress("finding"))
    failure: Failure | None = None
    """Why the model can't run."""
    connected: bool = True
    info: ModelInfo | None = None
    tree: Tree | None = None
    settings: Settings | None = None
    report: LoadReport | None = None
    tokens: Encoding | None = None
    """The latest tokens. Just after an edit they are still the earlier text's."""
    answers: Answers = field(default_factory=Answers)
    run_seconds: float | None = None
    cancelled_run: RunId | None = None
    crash: tuple[RunId | None, str] | None = None
    """The run that the last worker failed on for good, and how."""
    download_allowed: bool = False
    home: Home = "own"
    memory: int | None = None
    suspension: str = ""
    """Says that the model's process is suspended, and how to resume it."""

    @property
    def prompt(self) -> Prompt | None:
        """None until there is either a text or a model to suggest one."""
        if not self.state.uses_sample:
            return self.state.prompt
        return sample_in(self.state.prompt, self.info.sample) if self.info else None

    @property
    def tokens_question(self) -> AskEncoding | None:
        info, prompt = self.info, self.prompt
        if info is None or info.text_problem or prompt is None:
            return None
        # tokenizer.json has no chat template, and doesn't say which token is BOS.
        if info.provisional and (prompt.form != "text" or prompt.bos or prompt.continuation):
            return None
        return AskEncoding(given=Given(prompt, provisional=info.provisional))

    @property
    def is_tokenizing(self) -> bool:
        """Whether the tokens on screen are still an earlier text's."""
        return self.tokens is not None and self.tokens.prompt != self.prompt

    @property
    def tokens_failure(self) -> Failure | None:
        _, answer = self.last(AskEncoding)
        return answer if isinstance(answer, Failure) else None

    @property
    def given(self) -> Given | None:
        """For a question that needs the text as it was typed."""
        if self.prompt is None:
            return None
        return Given(self.prompt, "cut" if self.tokens and self.tokens.cut else "refuse", self.state.edits)

    @cached_property
    def run(self) -> RunId | None:
        """What the text in the editor puts into the model, once that is certain."""
        question = self.tokens_question
        answer = self.answer_to(question) if question and self.info and not self.info.provisional else None
        return RunId.of(answer.input, self.state.edits) if isinstance(answer, Encoding) else None

    @property
    def position(self) -> int:
        if self.tokens is None:
            return 0
        if self.state.position is None:
            return self.tokens.default_position
        return from_start(self.state.position, len(self.tokens.labels))

    @property
    def kind(self) -> Kind | None:
        return self.state.kind or ("encoder" if self.info and self.info.encoder_decoder else None)

    @property
    def shape(self) -> AttentionShape | None:
        """Of the attention in the current run, once that has been asked about."""
        answer = self.answer_to(AskAttentionShape(self.run, self.kind)) if self.run else None
        return answer if isinstance(answer, AttentionShape) else None

    @property
    def task(self) -> Task | None:
        return self.info.task if self.info else None

    @property
    def has_other_tasks(self) -> bool:
        return self.home != "borrowed" and self.info is not None and any(task != self.task for task in self.info.tasks)

    @property
    def output_text(self) -> OutputText | None:
        """The decoder's, once that has been asked about and is whole."""
        answer = self.answer_to(AskOutputText(self.run)) if self.run else None
        return answer if isinstance(answer, OutputText) and not answer.is_partial else None

    @property
    def in_decoder(self) -> bool:
        """Whether the cursor is in the decoder's text."""
        state = self.state
        if state.analysis.cursor == "output":
            return self.task == "sequence-to-sequence"
        return state.analysis.cursor == "attention" and (
            self.kind == "decoder" or (self.kind == "cross" and not state.incoming)
        )

    @property
    def cursor(self) -> int:
        """The position of the cursor, in whichever text it is in."""
        if not self.in_decoder:
            return self.position
        position = self.state.decoder_position
        if self.state.analysis.cursor == "attention":
            position, count = -1 if position is None else position, len(self.shape.queries.labels) if self.shape else 1
        elif self.output_text:
            count = len(self.output_text.ids)
        else:
            return max(position or 0, 0)
        return stepped(from_start(position or 0, count), 0, count)

    @property
    def heads(self) -> list[int]:
        """By layer: as the latest run had them, or else as the config says."""
        _, shape = self.last(AskAttentionShape)
        if isinstance(shape, AttentionShape):
            return shape.heads
        return [self.info.heads or 1] * (self.info.layers or 1) if self.info and not self.info.provisional else []

    @property
    def is_opening(self) -> bool:
        return self.state.model is not None and self.failure is None and self.progress.stage != "ready"

    @property
    def is_asking(self) -> bool:
        return self.is_opening and self.progress.stage == "asking"

    @property
    def is_cancelled(self) -> bool:
        return self.run is not None and self.run == self.cancelled_run

    @property
    def output_position(self) -> int:
        """A head for the whole text has one answer, wherever the cursor is."""
        return 0 if self.task in WHOLE_TEXT else self.cursor

    def last(self, kind: type) -> tuple[Any, Record | None]:
        """The latest question of this kind that was answered, and its answer."""
        return self.answers.last(kind)

    def answer_to(self, question: Question) -> Record | None:
        return self.answers.by_question.get(question)

    def is_open(self, question: Question) -> bool:
        answer = self.answer_to(question)
        return answer is None or answer.is_partial

    def without_answers_of(self, kind: type[Question]) -> Self:
        return replace(
            self, answers=self.answers.without(*(q for q in self.answers.by_question if isinstance(q, kind)))
        )

    def choosing(self, **changes: Any) -> Self:
        return replace(self, state=structs.replace(self.state, **changes))

    def starting_over(self, state: State) -> Self:
        """On the same model. With another text, nothing of the earlier one is shown or carried over."""
        scene = replace(self, state=state, cancelled_run=None)
        return scene if scene.prompt == self.prompt else replace(scene, tokens=None, answers=Answers())

    def at(self, position: int) -> Self:
        return self.choosing(**{"decoder_position" if self.in_decoder else "position": position})

    def options(self, kind: type[Options]) -> Options:
        """One view's own."""
        return msgspec.convert(self.state.options, kind)

    def setting(self, **options: Any) -> Self:
        return self.choosing(options=self.state.options | options)

    def editing(self, edits: tuple[Edit, ...]) -> Self:
        """What was generated stays, so that the changed model can be seen on it."""
        return replace(self.choosing(edits=edits, hint=""), cancelled_run=None)

    def prompting(self, **changes: Any) -> Self:
        """Any change ends the hint, a cancelled run, and what was generated."""
        uses_sample = self.state.uses_sample and "text" not in changes and not ("pair" in changes and self.info)
        before = self.state.prompt if uses_sample else self.prompt or self.state.prompt
        prompt = structs.replace(before, continuation=(), **changes)
        return replace(self.choosing(prompt=prompt, uses_sample=uses_sample, hint=""), cancelled_run=None)

    def with_news(self, news: Record) -> Self:
        match news:
            case Progress():
                return replace(self, progress=news)
            case Failure():
                return replace(self, failure=news)
            case Farewell():
                return replace(self, failure=Failure(news.message), connected=False, memory=None, suspension="")
            case ModelInfo():
                return replace(self, info=news)
            case Tree():
                return replace(self, tree=news)
            case Settings():
                return replace(self, settings=news)
            case LoadReport():
                return replace(self, report=news)
        return self

    def with_answer(self, question: Question, answer: Record) -> Self:
        scene = replace(self, answers=self.answers.adding(question, answer))
        if isinstance(answer, Encoding):
            old, position = self.tokens, None if self.state.position is None else self.position
            other_is_in_text = self.kind != "decoder" and not (self.kind == "cross" and self.state.incoming)
            if old and self.state.key is not None and other_is_in_text:
                scene = scene.choosing(key=same_token(self.state.key, old, answer))
            if old and position is not None and old.prompt != answer.prompt:
                scene = scene.choosing(position=carried_over(position, old, answer))
            elif old and position is not None and len(answer.labels) <= position < len(old.labels):
                scene = scene.choosing(position=None)  # the provisional tokens went further than the model does
            return replace(scene, tokens=answer)
        if isinstance(question, AskEncoding):
            return replace(scene.choosing(position=None, key=None), tokens=None)
        return scene
