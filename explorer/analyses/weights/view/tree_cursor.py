"""The user's place in the module tree, and what they have folded."""

from explorer.app.cursor import stepped
from explorer.drawing.outline import Node, Outline, Row, outline_of
from explorer.records.model import Tree


class TreeCursor:
    def __init__(self) -> None:
        self.outline: Outline | None = None
        self.rows: list[Row] = []
        self.selected = 0
        self._opened: dict[str, bool] = {}

    @property
    def node(self) -> Node | None:
        return self.rows[self.selected].node if self.rows else None

    def follow(self, tree: Tree) -> None:
        """Keeps the place when the module tree replaces the stored tensors."""
        if (outline := outline_of(tree)) is not self.outline:
            self.outline = outline
            self._unfold(self.node.path if self.node else "")

    def move(self, steps: int) -> None:
        self.selected = stepped(self.selected, steps, len(self.rows))

    def toggle(self) -> None:
        if self.rows:
            row = self.rows[self.selected]
            self._opened[row.node.path] = not row.is_open
            self._unfold(row.node.path)

    def reveal(self, path: str) -> None:
        nodes = self.outline.nodes if self.outline else {}
        if node := nodes.get(path) or next((node for node in nodes.values() if path in _names(node)), None):
            self._opened |= {ancestor.path: True for ancestor in node.ancestors}
            self._unfold(node.path)

    def _unfold(self, place: str) -> None:
        def is_open(node: Node, usually: bool) -> bool:
            return next((self._opened[name] for name in _names(node) if name in self._opened), usually)

        self.rows = self.outline.unfold(is_open) if self.outline else []
        paths = [row.node.path for row in self.rows]
        nearly = (at for at, row in enumerate(self.rows) if place in _names(row.node))
        self.selected = paths.index(place) if place in paths else next(nearly, 0)


def _names(node: Node) -> tuple[str, ...]:
    """Files often store `h.0` for the module `transformer.h.0`."""
    _, dot, rest = node.path.partition(".")
    return (node.path, rest) if dot else (node.path,)
