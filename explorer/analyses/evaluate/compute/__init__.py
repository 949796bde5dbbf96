"""Evaluates a model on many texts."""

from pathlib import Path

from msgspec.structs import replace

from explorer.analyses.evaluate.compute.evaluator import Evaluator
from explorer.analyses.evaluate.question import AskEvaluation
from explorer.analyses.evaluate.results import Evaluation
from explorer.records.status import Waiting
from explorer.runtime.jobs import Job
from explorer.service.ask import answer
from explorer.service.context import Context


@answer.register
def evaluation(question: AskEvaluation, context: Context) -> Job[Evaluation | Waiting]:
    """The work is kept, so that it goes on after a look at a row in another view."""
    file = Path(question.data or "")
    modified = file.stat().st_mtime if file.is_file() else None
    key = replace(question, is_result=False), modified
    return context.keep_across_runs("evaluation", lambda: Evaluator(question, modified), key).job(context)
