"""The module tree with the selected node's details, and pages for its source, the config and the load report."""

from textual.geometry import Size

from explorer.analyses.weights.draw import documents
from explorer.analyses.weights.draw.documents import Document
from explorer.analyses.weights.draw.node import node_panel, tensor_resolution
from explorer.analyses.weights.draw.tree import tree_panel
from explorer.analyses.weights.question import (
    Activity,
    AskActivation,
    AskActivity,
    AskNonFinite,
    AskSource,
    AskTensor,
    AskTree,
    FirstNonFinite,
    SourceCode,
    TensorStatistics,
)
from explorer.analyses.weights.view.finder import Finder
from explorer.analyses.weights.view.tree_cursor import TreeCursor
from explorer.app.scene import Scene
from explorer.app.state import Spot
from explorer.app.views.base import Dialog, Layout, Panels, View
from explorer.app.views.notices import Notice, opening_notice, tokens_notice
from explorer.drawing import text
from explorer.drawing.outline import Node
from explorer.records.base import Record
from explorer.records.questions import Question
from explorer.records.status import Failure

_CONTAINERS = ("ModuleList", "ModuleDict", "ParameterDict", "ParameterList")


class ModelView(View):
    dispensable = ("NaN", "token", "report", "fold", "edit", "config")

    def __init__(self) -> None:
        self.cursor = TreeCursor()
        self._top: int | None = None
        self._is_seeking = False
        self._remark = ""
        self._wanted: str | None = None
        """The module to select, once there is a tree of modules."""

    @property
    def has_side(self) -> bool:
        return self.page is None

    def side_width(self, width: int) -> int:
        return max(width * 2 // 5, 54)

    def turn_to(self, scene: Scene, page: str | None) -> Scene:
        self._top = None
        return super().turn_to(scene, page)

    def offers(self, word: str, scene: Scene) -> bool:
        return self.page is None if word == "fold" else super().offers(word, scene)

    def spot(self, scene: Scene) -> Spot:
        node, row = self.cursor.node, 0 if self.page is None or self._top is None else self._top + 1
        return Spot(self.page, row=row, module=self._wanted or (node and node.path) or None)

    def open_at(self, spot: Spot, scene: Scene) -> None:
        self.page, self._top, self._wanted = spot.page, spot.row - 1 if spot.row else None, spot.module

    def data(self, scene: Scene, layout: Layout) -> Record | Question | None:
        """On a module that runs, its activation. On the root, a list of blocks or a tensor, the tree."""
        if self.page is not None:
            pages = {"config": scene.settings, "report": scene.report}
            return pages[self.page] if self.page in pages else self._about_node(scene, None)
        node = self.cursor.node
        if node and node.path and node.module and node.module.class_name not in _CONTAINERS and scene.run:
            return AskActivation(scene.run, node.path, scene.state.layer)
        return scene.tree if scene.is_opening or scene.failure else AskTree()

    def reveal(self, path: str) -> None:
        self.page = None
        self.cursor.reveal(path)

    def find(self, scene: Scene) -> Dialog | Scene:
        def reveal(scene: Scene, path: str) -> Scene:
            self.reveal(path)
            return scene

        return Dialog(Finder(self.cursor.outline), reveal) if self.cursor.outline else scene

    def seek_non_finite(self, scene: Scene) -> Scene:
        self.page, self._is_seeking = None, True
        return scene

    def absorb(self, scene: Scene) -> Scene:
        if scene.tree:
            self.cursor.follow(scene.tree)
        if self._wanted and scene.tree and scene.tree.parameters is not None:
            self.cursor.reveal(self._wanted)
            self._wanted = None
        if not self._is_seeking:
            return scene
        if scene.failure or tokens_notice(scene):
            self._is_seeking, self._remark = False, "Finding a NaN needs a loaded model and a text."
        elif scene.run and (answer := scene.answer_to(AskNonFinite(scene.run))):
            self._is_seeking = False
            self._remark = answer.message if isinstance(answer, Failure) else "No module's output holds a NaN or Inf."
            if isinstance(answer, FirstNonFinite) and answer.path is not None:
                self._remark = f"The first NaN or Inf comes out of {answer.path or 'the model'}."
                self.reveal(answer.path)
                return scene if answer.layer is None else scene.choosing(layer=answer.layer)
        return scene

    def questions(self, scene: Scene, layout: Layout) -> list[Question]:
        seeking = AskNonFinite(scene.run) if self._is_seeking and scene.run else None
        return [question for question in (seeking, self._about_node(scene, layout.side)) if question]

    def draw(self, scene: Scene, layout: Layout) -> Panels | Notice:
        if self.page is not None:
            assert layout.main is not None
            return self._draw_document(scene, layout.main)
        if scene.tree is None or (node := self.cursor.node) is None:
            return opening_notice(scene)
        main, side = [], []
        if layout.main:
            summary = documents.report_summary(scene.report) if scene.report else ""
            remarks = (f"Load report: {summary}. Press w." if summary else "", self._remark)
            main = tree_panel(
                scene.tree, self.cursor.rows, *layout.main, self.cursor.selected, tuple(filter(None, remarks))
            )
        if layout.side:
            found, token = self._found(scene, layout.side), ""
            if isinstance(found, Activity) and scene.tokens:
                token = text.token(scene.tokens.labels[found.position])
            side = node_panel(scene.tree, node, found, token, *layout.side, layout.colours)
        return Panels(main, side)

    def copied(self, scene: Scene) -> tuple[str, str] | None:
        node = self.cursor.node
        return (node.path, "its path") if self.page is None and node and node.path else None

    def move(self, scene: Scene, steps: int) -> Scene:
        if self.page is None:
            self._remark = ""
            self.cursor.move(steps)
        elif self._top is not None:
            self._top += steps
        return scene

    def select(self, scene: Scene) -> Scene:
        if self.page is not None or (node := self.cursor.node) is None:
            return scene
        self.cursor.toggle()
        layer = _attention_layer(node)
        return scene if layer is None else scene.choosing(layer=layer)

    def _about_node(self, scene: Scene, side: Size | None) -> Question | None:
        node = self.cursor.node
        if node is None or scene.tree is None or scene.tree.parameters is None:
            return None
        if self.page == "source":
            return AskSource(next(other.path for other in (node, *node.ancestors) if other.module))
        if side and node.tensor:
            return AskTensor(node.tensor.name, *tensor_resolution(*side))
        if side and node.module and node.path and scene.run:
            return AskActivity(scene.run, node.path, scene.position, scene.state.layer)
        return None

    def _found(self, scene: Scene, side: Size) -> Activity | TensorStatistics | str:
        question = self._about_node(scene, side)
        if question is None or scene.failure:
            return ""
        if scene.is_opening:
            return "There is more once the weights have loaded."
        answer = scene.answer_to(question)
        if answer is None and isinstance(question, AskActivity):
            # While only the token has changed, the last answer stays up. It names its own token.
            asked, earlier = scene.last(AskActivity)
            same = asked and (asked.run, asked.module, asked.layer) == (question.run, question.module, question.layer)
            answer = earlier if same else None
        if isinstance(answer, Activity | TensorStatistics):
            return answer
        return answer.message if isinstance(answer, Failure) else "cancelled" if scene.is_cancelled else "working…"

    def _draw_document(self, scene: Scene, size: Size) -> Panels | Notice:
        document = self._document(scene, size.width)
        if isinstance(document, Notice):
            return document
        wanted = document.start if self._top is None else self._top
        self._top = max(min(wanted, documents.last_top(document, size.height)), 0)
        return Panels(documents.document_panel(document, *size, self._top), [])

    def _document(self, scene: Scene, width: int) -> Document | Notice:
        if self.page == "config" and scene.settings:
            return documents.settings_document(scene.settings, width)
        if self.page == "report" and scene.report:
            return documents.report_document(scene.report, width)
        if self.page == "source" and (question := self._about_node(scene, None)):
            answer = scene.answer_to(question)
            if isinstance(answer, SourceCode):
                return documents.source_document(answer, width)
            if scene.connected:
                return Notice(answer.message if isinstance(answer, Failure) else "reading…")
        return opening_notice(scene)


def _attention_layer(node: Node) -> int | None:
    """The layer of an attention module, unless its block is shared among layers."""
    kind = f"{node.name} {node.module.class_name if node.module else ''}".lower()
    if not ("attn" in kind or "attention" in kind) or any(other.runs > 1 for other in node.ancestors):
        return None
    return next((int(part) for part in node.path.split(".") if part.isdigit()), None)
