"""The module tree."""

from explorer.app.cursor import stepped
from explorer.app.scene import Scene
from explorer.app.views.base import Layout, Notice, Panels, View, opening_notice
from explorer.records.model import Tree
from explorer.render.outline import Node, Row, nest, unfold
from explorer.render.tree import node_panel, tree_panel


class ModelView(View):
    side_name = "details"

    def __init__(self) -> None:
        self._tree: Tree | None = None
        self._rows: list[Row] = []
        self._selected = 0
        self._opened: dict[str, bool] = {}

    def draw(self, scene: Scene, layout: Layout) -> Panels | Notice:
        if scene.tree is None:
            return opening_notice(scene)
        if scene.tree is not self._tree:
            self._tree = scene.tree
            self._unfold(nest(scene.tree))
        root, node = self._rows[0].node, self._rows[self._selected].node
        return Panels(
            tree_panel(scene.tree, self._rows, *layout.main, self._selected) if layout.main else [],
            node_panel(scene.tree, node, root.size, *layout.side) if layout.side else [],
        )

    def move(self, scene: Scene, steps: int) -> Scene:
        self._selected = stepped(self._selected, steps, len(self._rows))
        return scene

    def select(self) -> None:
        if self._rows:
            row = self._rows[self._selected]
            self._opened[row.node.path] = not row.is_open
            self._unfold(self._rows[0].node)

    def _unfold(self, root: Node) -> None:
        """Keeps the user's place, also when the module tree replaces the stored tensors."""
        place = self._rows[self._selected].node.path if self._rows else ""

        def is_open(node: Node, usually: bool) -> bool:
            return next((self._opened[name] for name in _names(node) if name in self._opened), usually)

        self._rows = unfold(root, is_open)
        self._selected = next((at for at, row in enumerate(self._rows) if place in _names(row.node)), 0)


def _names(node: Node) -> tuple[str, ...]:
    """Files often store `h.0` for the module `transformer.h.0`."""
    _, dot, rest = node.path.partition(".")
    return (node.path, rest) if dot else (node.path,)
