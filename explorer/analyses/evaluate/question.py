"""What can be asked about a file of texts."""

from typing import Annotated, Any

from explorer.analyses.evaluate.results import Evaluation
from explorer.errors import ExplorerError
from explorer.records.analysis import ViewOptions
from explorer.records.base import Record
from explorer.records.data import DataPath, LabelColumn, Limit, PairColumn, TextColumn
from explorer.records.options import VIEW, Option
from explorer.records.questions import Question


class DataOptions(ViewOptions, frozen=True):
    data: DataPath = None
    text_column: TextColumn = None
    pair_column: PairColumn = None
    label_column: LabelColumn = None
    limit: Limit = None
    filter: Annotated[str | None, Option("Only the rows whose text or label has this.", VIEW, "TEXT")] = None


class AskEvaluation(Question, frozen=True):
    """Print the loss or the accuracy over many texts, and the worst of them."""

    data: DataPath = None
    text_column: TextColumn = None
    pair_column: PairColumn = None
    label_column: LabelColumn = None
    limit: Limit = None
    is_slow = True

    @property
    def in_place_of_text(self) -> str:
        return "--data"

    def check(self) -> None:
        if not self.data:
            raise ExplorerError("There is no data. Name a file of texts, as in --data reviews.csv.")
        if self.limit is not None and self.limit < 1:
            raise ExplorerError(f"The limit is {self.limit}. Give a number of rows, 1 or more.")

    def status(self, so_far: Record) -> str:
        return progress_of(so_far) if isinstance(so_far, Evaluation) else "running"


class AskListedEvaluation(AskEvaluation, frozen=True):
    """With texts or dicts from Python. Its `data` only names them in messages."""

    listed: Any = ()
    has_command = False


def progress_of(so_far: Evaluation) -> str:
    from explorer.drawing import text  # Rich, which listing the commands doesn't need

    left = so_far.seconds_left and f"{text.duration(max(so_far.seconds_left, 1))} left"
    return text.dotted(f"{so_far.summary.rows:,} of {so_far.summary.rows + so_far.rows_left:,} rows", left or None)
