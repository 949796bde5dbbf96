"""`explorer.Model`."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, Unpack

from msgspec.structs import replace
from transformers import PreTrainedModel

from explorer.analyses.causes.cases import cases_of
from explorer.analyses.causes.question import AskMeanCauses
from explorer.analyses.causes.results import Causes, Method, MetricName, Parts
from explorer.analyses.evaluate.question import AskEvaluation, AskListedEvaluation
from explorer.analyses.evaluate.results import Evaluation
from explorer.analyses.tokens.question import AskTokens
from explorer.analyses.weights.question import AskSource, AskTensor, AskTree, SourceCode, TensorStatistics
from explorer.api.run import R, Run, result
from explorer.errors import ExplorerError
from explorer.inputs.samples import repeated_ids
from explorer.models.model import LoadedModel
from explorer.records.inputs import Given, Prompt, RunId
from explorer.records.model import ModelInfo, Settings, Tree
from explorer.records.options import absolute
from explorer.records.prompts import PromptOptions, given_of
from explorer.records.questions import Question
from explorer.records.report import LoadReport
from explorer.records.tasks import Task
from explorer.records.token_steps import Tokens
from explorer.runtime.numerics import with_default_numerics
from explorer.service.context import Context
from explorer.service.sources import Source


@with_default_numerics
class Model:
    """A model with its tokenizer. `explorer.load` makes it."""

    def __init__(self, loaded: LoadedModel) -> None:
        self.loaded = loaded
        self.hf: PreTrainedModel = loaded.hf
        self.task: Task | None = loaded.task
        self.tasks: tuple[Task, ...] = loaded.tasks
        """Every task that the checkpoint has a head for."""
        self.report: LoadReport = loaded.report

    @property
    def tokenizer(self) -> Any:
        return self.loaded.tokenizer.hf

    def info(self) -> ModelInfo:
        return self.loaded.info()

    def repeated_ids(self) -> tuple[int, ...]:
        """Random tokens and then the same again, which is where induction heads show."""
        return repeated_ids(self.loaded.tokenizer)

    def tree(self) -> Tree:
        return self._ask(AskTree(), Tree)

    def settings(self) -> Settings:
        """The config, with the class's defaults where they differ, and the generation config."""
        return replace(self.loaded.settings(), provenance=self.loaded.provenance())

    def source(self, module: str = "") -> SourceCode:
        return self._ask(AskSource(module), SourceCode)

    def tensor(self, name: str, rows: int = 64, columns: int = 64) -> TensorStatistics:
        """A parameter's statistics, with `columns` bins in its histogram."""
        return self._ask(AskTensor(name, rows, columns), TensorStatistics)

    def tokens(self, text: str | None = None, *, truncate: bool = False, **options: Unpack[PromptOptions]) -> Tokens:
        """Each step from the text to its ids. A text too long to run is shown whole, unless `truncate` is set."""
        return self._ask(AskTokens(given=given_of(text, truncate, **options)), Tokens)

    def run(
        self,
        text: str | None = None,
        *,
        truncate: bool = False,
        reuse: Run | None = None,
        **options: Unpack[PromptOptions],
    ) -> Run:
        """Put a text through the model, once. A text too long to run is refused, unless `truncate` is set.

        What it begins with in common with `reuse`, an earlier run of the unchanged model, isn't run again.
        """
        context, given = Context(Source(self.loaded)), given_of(text, truncate, **options)
        return Run(context, given, RunId.of(context.encoding(given).input, given.edits), reuse)

    def causes(
        self,
        method: Method | None,
        prompts: Iterable[Mapping[str, Any]],
        *,
        parts: Parts | None = None,
        metric: MetricName | None = None,
        estimate: bool = False,
    ) -> Causes:
        """Each effect's mean and spread over prompts with a `text`, and perhaps a `target`, `versus` and `baseline`."""
        listed = cases_of((f"Prompt {number}", prompt) for number, prompt in enumerate(prompts))
        given = Given(Prompt(), "refuse")
        question = AskMeanCauses(RunId(()), method, metric, parts, estimate=estimate, listed=listed, given=given)
        return self._ask(question, Causes)

    def evaluate(
        self,
        data: str | PathLike[str] | Iterable[str | Mapping[str, Any]],
        *,
        text_column: str | None = None,
        pair_column: str | None = None,
        label_column: str | None = None,
        limit: int | None = None,
        truncate: bool = False,
        chat: bool = False,
        bos: bool = False,
        special_tokens: bool = True,
        ablate: str | Iterable[str | tuple[int, int]] = (),
    ) -> Evaluation:
        """The loss or the accuracy on each row and over all. `data` is a file's path, or any texts or dicts."""
        given = given_of("", truncate, chat=chat, bos=bos, special_tokens=special_tokens, ablate=ablate)
        options = text_column, pair_column, label_column, limit
        if isinstance(data, str | PathLike):
            return self._ask(AskEvaluation(absolute(data), *options, given=given), Evaluation)
        if isinstance(data, Mapping) or hasattr(data, "columns"):  # going through it would give the columns' names
            raise ExplorerError('Give a dict for each row, as a DataFrame\'s to_dict("records") does.')
        return self._ask(AskListedEvaluation("The data", *options, listed=data, given=given), Evaluation)

    def _ask(self, question: Question, kind: type[R]) -> R:
        return result(question, Context(Source(self.loaded)), kind)
