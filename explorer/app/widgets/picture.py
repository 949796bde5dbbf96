"""Shows ready-made lines, and sends the terminal only what changed."""

from itertools import zip_longest

from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from explorer.render import palette
from explorer.render.lines import Line, width_of


class Picture(Widget):
    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.lines: list[Line] = []

    def show(self, lines: list[Line]) -> None:
        blank: Line = []
        pairs = enumerate(zip_longest(self.lines, lines, fillvalue=blank))
        changed = [Region(0, y, _changed_width(old, new), 1) for y, (old, new) in pairs if old != new]
        self.lines = lines
        if changed:
            self.refresh(*changed)

    def render_line(self, y: int) -> Strip:
        strip = Strip(self.lines[y] if y < len(self.lines) else []).adjust_cell_length(self.size.width)
        return strip.apply_style(palette.PAGE)


def _changed_width(old: Line, new: Line) -> int:
    """Up to the last change. Textual always redraws from a widget's left edge, so only the right can be spared."""
    width = max(width_of(old), width_of(new))
    if width_of(old) == width_of(new):
        for before, after in zip(reversed(old), reversed(new), strict=False):
            if before != after:
                if before.style == after.style and before.text.isspace() and after.text.isspace():
                    width -= min(len(before.text), len(after.text))
                break
            width -= after.cell_length
    return max(width, 1)
