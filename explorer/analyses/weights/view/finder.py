"""Searches the module tree."""

from collections.abc import Sequence

from explorer.analyses.weights.draw.tree import kind_of, shape_of
from explorer.app.widgets.chooser import Chooser
from explorer.drawing.outline import Node, Outline


class Finder(Chooser[Node]):
    def __init__(self, outline: Outline) -> None:
        super().__init__("find a module or a tensor", "Enter goes there · Esc closes", "parts of a name or a class")
        self._outline = outline

    def matches(self, query: str) -> Sequence[Node]:
        return self._outline.search(query)

    def describe(self, item: Node) -> tuple[str, str]:
        return item.path, f"{kind_of(item)} {shape_of(item)}".strip()

    def choose(self, item: Node) -> None:
        self.dismiss(item.path)
