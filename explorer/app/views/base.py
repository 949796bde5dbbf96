"""What every view has."""

from collections.abc import Callable
from typing import Any, NamedTuple

from textual.geometry import Size
from textual.screen import Screen

from explorer.app.cursor import stepped
from explorer.app.heads import step_head, step_layer
from explorer.app.scene import Scene
from explorer.app.state import Spot
from explorer.app.views.notices import Notice
from explorer.drawing.lines import Line
from explorer.drawing.strip import token_strip
from explorer.records.base import Record
from explorer.records.questions import Question
from explorer.records.tokens import Encoding


class Layout(NamedTuple):
    """The room for each panel, or None for one that isn't on screen, and the terminal's colour system."""

    main: Size | None
    side: Size | None
    colours: str | None


class Panels(NamedTuple):
    main: list[Line]
    side: list[Line]


class Dialog(NamedTuple):
    """What a key's method returns in place of a scene, to ask the user something."""

    screen: Screen[Any]
    then: Callable[[Scene, Any], Scene]
    """Gets the answer, unless the dialog was closed without one."""


class Typing(NamedTuple):
    """What a key's method returns in place of a scene, to start typing in one of the analysis's `editors`."""

    scene: Scene
    option: str


class View:
    page: str | None = None
    """The page that is open in place of the view's first."""
    dispensable: tuple[str, ...] = ()
    """Its words in the footer, in the order in which they go when that is too narrow."""

    def turn_to(self, scene: Scene, page: str | None) -> Scene:
        """Or back, from that page."""
        self.page = None if page == self.page else page
        return scene

    def shows_editor(self, option: str, scene: Scene) -> bool:
        """Whether one of the analysis's `editors` is of use just now."""
        return True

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

    def questions_ahead(self, scene: Scene, layout: Layout) -> list[Question]:
        """Those that the next key will probably lead to. They are answered after the others, and kept."""
        return []

    def draw(self, scene: Scene, layout: Layout) -> Panels | Notice:
        raise NotImplementedError

    def strip(self, scene: Scene, tokens: Encoding, width: int, lines: int, colours: str | None) -> list[Line]:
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
