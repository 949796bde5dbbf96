"""A flat Tree record as nested nodes, and as the rows that are unfolded."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from explorer.records.model import ModuleInfo, TensorInfo, Tree


@dataclass(eq=False, slots=True)
class Node:
    path: str
    name: str
    parent: "Node | None" = None
    module: ModuleInfo | None = None
    tensor: TensorInfo | None = None
    children: list["Node"] = field(default_factory=list)
    twins: tuple[str, ...] = ()
    """The other names of a tied tensor."""
    counted_elsewhere: bool = False
    size: int = 0
    length: int = 0
    """For a list of modules, how many."""
    is_repeat: bool = False
    """Built like an earlier module of its list."""
    is_fold: bool = False
    """Stands for a stretch of repeats, and isn't a module itself."""
    runs: int = 1

    @property
    def ancestors(self) -> list["Node"]:
        return [self.parent, *self.parent.ancestors] if self.parent else []


class Row(NamedTuple):
    node: Node
    guide: str
    is_open: bool


class Outline:
    def __init__(self, tree: Tree) -> None:
        self.root = Node("", tree.architecture or "model")
        self.nodes = {"": self.root}
        for module in tree.modules:
            self._node(module.name).module = module
        for tensor in tree.tensors:
            self._node(tensor.name).tensor = tensor
        for name, first in tree.tied.items():
            node, twin = self._node(name), self.nodes[first]
            node.tensor, node.twins, node.counted_elsewhere = twin.tensor, (first,), True
            twin.twins += (name,)
        for path, runs in tree.repeated.items():
            self.nodes[path].runs = runs
        self._index: list[tuple[str, Node]] = []
        self._finish(self.root)

    def search(self, query: str) -> list[Node]:
        """Those with every word in their path or class, in the tree's order."""
        found = self._index
        for word in query.lower().split():
            found = [entry for entry in found if word in entry[0]]
        return [node for _, node in found]

    def unfold(self, is_open: Callable[[Node, bool], bool] = lambda _, usually: usually) -> list[Row]:
        """`is_open` decides for each node, given the usual choice: open, but for tensors and repeats."""

        def visit(node: Node, guide: str, indent: str) -> Iterator[Row]:
            usually = node is self.root or not (node.is_repeat or all(child.tensor for child in node.children))
            opened = bool(node.children) and is_open(node, usually)
            yield Row(node, guide, opened)
            for child in node.children if opened else ():
                last = child is node.children[-1]
                yield from visit(child, indent + ("└ " if last else "├ "), indent + ("  " if last else "│ "))

        return list(visit(self.root, "", ""))

    def _node(self, path: str) -> Node:
        if (node := self.nodes.get(path)) is None:
            above, _, name = path.rpartition(".")
            parent = self._node(above)
            node = self.nodes[path] = Node(path, name, parent)
            parent.children.append(node)
        return node

    def _finish(self, node: Node) -> int:
        """Adds up sizes and folds repeats. Returns a number that is equal for nodes built alike."""
        class_name = node.module.class_name if node.module else ""
        if node.path:
            self._index.append((f"{node.path} {class_name}".lower(), node))
        builds = [self._finish(child) for child in node.children]
        own = math.prod(node.tensor.shape) if node.tensor and not node.counted_elsewhere else 0
        node.size = own + sum(child.size for child in node.children)
        build = hash((class_name, node.tensor and node.tensor.shape, *(c.name for c in node.children), *builds))
        if builds and all(child.name.isdigit() for child in node.children):
            node.length = len(builds)
            _fold_repeats(node, builds)
        return build


def _fold_repeats(node: Node, builds: list[int]) -> None:
    seen: set[int] = set()
    for child, build in zip(node.children, builds, strict=True):
        child.is_repeat = build in seen
        seen.add(build)
    children = []
    for repeats, group in groupby(node.children, key=lambda child: child.is_repeat):
        stretch = list(group)
        if repeats and len(stretch) > 2:
            name = f"{stretch[0].name}–{stretch[-1].name}"
            size = sum(child.size for child in stretch)
            fold = Node(f"{node.path}.{name}", name, node, children=stretch, size=size, is_repeat=True, is_fold=True)
            for child in stretch:
                child.parent = fold
            stretch = [fold]
        children += stretch
    node.children = children


outline_of = lru_cache(maxsize=2)(Outline)
