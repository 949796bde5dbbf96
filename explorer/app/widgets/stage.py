"""The area of the current view: a main panel, and a side panel that becomes a page when it doesn't fit."""

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.geometry import Size

from explorer.app.clipboard import as_text
from explorer.app.scene import Scene
from explorer.app.views.base import Layout, Panels, View
from explorer.app.views.notices import Notice
from explorer.app.widgets.picture import Picture
from explorer.drawing.lines import message, retitle, width_of
from explorer.drawing.themes import colour_system

_SMALLEST = Size(24, 5)


class Stage(Horizontal):
    def __init__(self) -> None:
        super().__init__(id="stage")
        self.on_side_page = False
        self._pictures = Picture("main"), Picture("side")

    def compose(self) -> ComposeResult:
        yield from self._pictures

    def has_pages(self, view: View) -> bool:
        return view.has_side and self.size.width < view.split_from

    def layout_for(self, view: View) -> Layout:
        size = Size(max(self.size.width, _SMALLEST.width), max(self.size.height, _SMALLEST.height))
        colours = None if self.app.no_color else colour_system(self.app.console.color_system)
        if not view.has_side:
            return Layout(size, None, colours)
        if self.has_pages(view):
            return Layout(None, size, colours) if self.on_side_page else Layout(size, None, colours)
        side = view.side_width(size.width)
        return Layout(size.with_width(size.width - side), size.with_width(side), colours)

    def as_text(self) -> str:
        return "\n\n".join(as_text(picture.lines) for picture in self._pictures if picture.lines)

    def show(self, view: View, scene: Scene) -> Notice | None:
        """Returns the notice that is shown in place of the view, if one is."""
        panels, notice = self.panels(view, scene, self.layout_for(view))
        for picture, lines in zip(self._pictures, panels, strict=True):
            picture.styles.width = width_of(lines[0]) if lines else 0
            picture.show(lines)
        return notice

    def panels(self, view: View, scene: Scene, layout: Layout) -> tuple[Panels, Notice | None]:
        drawn = view.draw(scene, layout)
        notice = drawn if isinstance(drawn, Notice) else None
        if isinstance(drawn, Notice):
            sizes = [size for size in (layout.main, layout.side) if size is not None]
            width, height = sum(size.width for size in sizes), sizes[0].height
            box = message(drawn.text, width, height, scene.state.view, drawn.style, drawn.advice)
            drawn = Panels(retitle(box, drawn.title) if drawn.title else box, [])
        return drawn, notice
