"""A flat Tree record as nested nodes, and as the rows that are unfolded."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from explorer.records.model import ModuleInfo, TensorInfo, Tree


@dataclass(eq=False)
class Node:
    path: str
    name: str
    module: ModuleInfo | None = None
    tensor: TensorInfo | None = None
    twin: str | None = None
    """For a tied tensor, the name that it is counted under."""
    children: list["Node"] = field(default_factory=list)

    @cached_property
    def size(self) -> int:
        if self.tensor:
            return 0 if self.twin else math.prod(self.tensor.shape)
        return sum(child.size for child in self.children)

    @cached_property
    def build(self) -> int:
        """Equal for nodes that are built alike."""
        kind = self.module and self.module.class_name, self.tensor and self.tensor.shape
        return hash((kind, *((child.name, child.build) for child in self.children)))

    @property
    def is_list(self) -> bool:
        return bool(self.children) and all(child.name.isdigit() for child in self.children)

    @property
    def holds_only_tensors(self) -> bool:
        return all(child.tensor for child in self.children)


@dataclass(frozen=True)
class Row:
    node: Node
    guide: str
    is_open: bool


def nest(tree: Tree) -> Node:
    nodes = {"": Node("", tree.architecture or "model")}

    def node_at(path: str) -> Node:
        if path not in nodes:
            parent, _, name = path.rpartition(".")
            nodes[path] = Node(path, name)
            node_at(parent).children.append(nodes[path])
        return nodes[path]

    for module in tree.modules:
        node_at(module.name).module = module
    for tensor in tree.tensors:
        node_at(tensor.name).tensor = tensor
    for name, twin in tree.tied.items():
        node_at(name).tensor, node_at(name).twin = nodes[twin].tensor, twin
    return nodes[""]


def unfold(root: Node, is_open: Callable[[Node, bool], bool] = lambda _, usually: usually) -> list[Row]:
    """`is_open` decides for each node, given the usual choice: open, but for tensors and repeats of a block."""

    def visit(node: Node, guide: str, indent: str, repeat: bool) -> Iterator[Row]:
        opened = bool(node.children) and is_open(node, node is root or not (repeat or node.holds_only_tensors))
        yield Row(node, guide, opened)
        if opened:
            seen: set[int] = set()
            for child in node.children:
                last = child is node.children[-1]
                repeats = child.name.isdigit() and child.build in seen
                seen.add(child.build)
                yield from visit(child, indent + ("└ " if last else "├ "), indent + ("  " if last else "│ "), repeats)

    return list(visit(root, "", "", repeat=False))
