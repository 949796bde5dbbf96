"""The reasons for having nothing to show, or only something earlier."""

from typing import NamedTuple, TypeVar

from rich.segment import Segment
from rich.style import Style

from explorer.app.scene import Scene
from explorer.drawing import palette, text
from explorer.drawing.lines import Line, refoot
from explorer.drawing.progress import describe_progress
from explorer.records.base import Record
from explorer.records.questions import RunQuestion
from explorer.records.status import Failure

R = TypeVar("R", bound=Record)

OTHER_VIEWS = "The digits lead to the other views."


class Notice(NamedTuple):
    text: str
    style: Style = palette.MUTED
    advice: str = ""
    title: Line | None = None


CANCELLED = Notice("The run was cancelled.", advice="Press r to run it again, or i to edit the text.")


def opening_notice(scene: Scene) -> Notice:
    if scene.state.model is None:
        return Notice("No model is open.", advice="Press o to open one.")
    if scene.failure:
        again = "try again" if scene.connected else "load it again"
        return Notice(scene.failure.message, palette.WARNING, f"Press r to {again}, or o to open another model.")
    if scene.is_asking:
        size = text.byte_size(scene.progress.total_bytes or 0)
        return Notice(f"The weights are a download of {size}.", palette.WARNING, "Press d to download them.")
    return Notice(f"{describe_progress(scene.progress)}…", advice="Esc cancels.")


def tokens_notice(scene: Scene) -> Notice | None:
    """Why the text has no tokens to show, if it hasn't."""
    if scene.info and scene.info.text_problem:
        return Notice(scene.info.text_problem, palette.WARNING, "Press 1 for the Model view, or o to open another.")
    question = scene.tokens_question
    if question is None or (scene.failure and not scene.answer_to(question) and not scene.connected):
        return opening_notice(scene)
    if scene.failure and scene.info and scene.info.provisional:
        return opening_notice(scene)
    if failure := scene.tokens_failure:
        return Notice(failure.message, palette.WARNING, "Press i to edit the text.")
    if scene.tokens is None:
        return Notice("tokenizing…")
    if not 0 <= scene.position < len(scene.tokens.labels):
        last = len(scene.tokens.labels) - 1
        return Notice(f"There is no position {scene.position}: this text has 0 to {last}.", palette.WARNING, "Press ←.")
    return None


def latest(scene: Scene, kind: type[RunQuestion], record: type[R], advice: str) -> tuple[R, bool] | Notice:
    """The newest answer of a kind, and whether it is about the text in the editor. Or why there is none."""
    if (scene.failure or scene.is_opening) and not (scene.info and scene.info.text_problem):
        return opening_notice(scene)
    if notice := tokens_notice(scene):
        return notice
    if scene.is_cancelled and scene.crash and scene.crash[0] == scene.run:
        return Notice(f"{scene.crash[1]} The model has been loaded again.", palette.WARNING, CANCELLED.advice)
    if scene.is_cancelled:
        return CANCELLED
    question, answer = scene.last(kind)
    current = question is not None and question.run == scene.run
    if isinstance(answer, record):
        return answer, current
    if isinstance(answer, Failure) and current:
        return Notice(answer.message, palette.WARNING, advice)
    return Notice("running…", advice="Esc cancels.")


def dated(panel: list[Line], current: bool) -> list[Line]:
    """An earlier text's picture stays up while the new one runs, and says so."""
    return panel if current else refoot(panel, [Segment("earlier text · working on the new one…", palette.WARNING)])
