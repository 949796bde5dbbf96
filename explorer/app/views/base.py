"""What every view has, and the reasons for having nothing to show."""

from typing import NamedTuple, TypeVar

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Size

from explorer.app.cursor import stepped
from explorer.app.heads import step_head, step_layer
from explorer.app.scene import Scene
from explorer.records.base import Record
from explorer.records.questions import Question, RunQuestion
from explorer.records.state import Spot
from explorer.records.status import Failure
from explorer.records.tokens import Reading
from explorer.render import palette, text
from explorer.render.lines import Line, refoot
from explorer.render.progress import describe_progress
from explorer.render.strip import token_strip

R = TypeVar("R", bound=Record)

OTHER_VIEWS = "The digits lead to the other views."


class Notice(NamedTuple):
    text: str
    style: Style = palette.MUTED
    advice: str = ""
    title: Line | None = None


CANCELLED = Notice("The run was cancelled.", advice="Press r to run it again, or i to edit the text.")


class Layout(NamedTuple):
    """The room for each panel, or None for one that isn't on screen, and the terminal's colour system."""

    main: Size | None
    side: Size | None
    colours: str | None


class Panels(NamedTuple):
    main: list[Line]
    side: list[Line]


class View:
    page: str | None = None
    """The page that is open in place of the view's first."""

    def turn_to(self, page: str | None) -> None:
        """Or back, from that page."""
        self.page = None if page == self.page else page

    def spot(self, scene: Scene) -> Spot:
        return Spot(self.page)

    def open_at(self, spot: Spot, scene: Scene) -> None:
        """Called on a new view, before it is first drawn."""
        self.page = spot.page

    def data(self, scene: Scene, layout: Layout) -> Record | Question | None:
        """What there is to save, or the question that it will answer."""
        return next(iter(self.questions(scene, layout)), None)

    def step_token(self, scene: Scene, steps: int) -> Scene:
        if scene.tokens is None:
            return scene
        return scene.choosing(position=stepped(scene.position, steps, len(scene.tokens.labels)))

    def step_layer(self, scene: Scene, steps: int) -> Scene:
        return step_layer(scene, steps)

    def step_head(self, scene: Scene, steps: int) -> Scene:
        return step_head(scene, steps)

    def is_on_a_head(self, scene: Scene) -> bool:
        """Whether the cursor's head is what a user would take to be selected."""
        return True

    def go_back(self, scene: Scene) -> Scene | None:
        """Esc within the view. None where there is nothing to go back from."""
        if self.page is None:
            return None
        self.page = None
        return scene

    def leave(self, scene: Scene) -> Scene:
        """Just before another view takes its place."""
        return scene

    @property
    def split_from(self) -> int:
        """In a narrower terminal, the side panel is a second page."""
        return 120

    @property
    def has_side(self) -> bool:
        return True

    def side_width(self, width: int) -> int:
        return max(width * 3 // 10, 44)

    def absorb(self, scene: Scene) -> Scene:
        """Takes in what is new in the scene, before it is drawn."""
        return scene

    def questions(self, scene: Scene, layout: Layout) -> list[Question]:
        return []

    def draw(self, scene: Scene, layout: Layout) -> Panels | Notice:
        raise NotImplementedError

    def strip(self, scene: Scene, tokens: Reading, width: int, lines: int, colours: str | None) -> list[Line]:
        """The text's tokens, above the tabs."""
        return token_strip(tokens, width).page(range(scene.position, scene.position + 1), lines)

    def offers(self, word: str, scene: Scene) -> bool:
        """Whether an entry of the footer is of use just now."""
        return word not in ("layer", "head", "off")

    def copied(self, scene: Scene) -> tuple[str, str] | None:
        """What there is to copy, and its name, where that isn't the picture."""
        return None

    def move(self, scene: Scene, steps: int) -> Scene:
        """Up or down within the view."""
        return scene

    def select(self, scene: Scene) -> Scene:
        """Enter within the view."""
        return scene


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
    if scene.failure and question.provisional:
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
    if scene.is_cancelled:
        return CANCELLED
    question, answer = scene.answers.get(kind, (None, None))
    current = question is not None and question.run == scene.run
    if isinstance(answer, record):
        return answer, current
    if isinstance(answer, Failure) and current:
        return Notice(answer.message, palette.WARNING, advice)
    return Notice("running…", advice="Esc cancels.")


def dated(panel: list[Line], current: bool) -> list[Line]:
    """An earlier text's picture stays up while the new one runs, and says so."""
    return panel if current else refoot(panel, [Segment("earlier text · working on the new one…", palette.WARNING)])
