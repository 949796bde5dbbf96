"""Searches the vocabulary by text or id."""

from collections import Counter
from collections.abc import Callable, Sequence

from explorer.app.scene import Scene
from explorer.app.views.base import Dialog
from explorer.app.widgets.chooser import Chooser
from explorer.drawing import text
from explorer.records.tokens import Vocabulary


class VocabularySearch(Chooser[int]):
    def __init__(self, ids_in_run: Sequence[int], effect: str) -> None:
        super().__init__("search the vocabulary", f"Enter {effect} · Esc closes", "a text or an id")
        self._in_run = Counter(ids_in_run)
        self._vocabulary: Vocabulary | None = None
        self._folded: list[str] = []
        self.when_empty = "reading the vocabulary…"

    def supply(self, vocabulary: Vocabulary) -> None:
        if vocabulary is not self._vocabulary:
            self._vocabulary, self._folded = vocabulary, [label.lower() for label in vocabulary.labels]
            self.when_empty = Chooser.when_empty
            self.redraw(afresh=True)

    def matches(self, query: str) -> Sequence[int]:
        """The id itself, that word as the run or a text has it, that piece, then any containing it, shortest first."""
        if self._vocabulary is None or not query:
            return range(len(self._folded))
        pieces, folded, wanted = self._vocabulary.pieces, self._folded, query.lower()
        exact = [int(query)] if query.isdecimal() and len(query) < 10 and int(query) < len(pieces) else []
        exact += [id for id in self._in_run if id < len(folded) and folded[id].strip() == wanted]
        exact += [self._vocabulary.labels.index(f" {query}")] if f" {query}" in self._vocabulary.labels else []
        exact += [pieces.index(query)] if query in pieces else []
        containing = [id for id, label in enumerate(folded) if wanted in label]
        if not exact and not containing:
            beginnings = (id for id, label in enumerate(folded) if label.strip() and wanted.startswith(label.strip()))
            return sorted(beginnings, key=lambda id: -len(folded[id]))
        return list(dict.fromkeys(exact + sorted(containing, key=lambda id: len(folded[id]))))

    def describe(self, item: int) -> tuple[str, str]:
        assert self._vocabulary is not None
        label, piece = self._vocabulary.labels[item], self._vocabulary.pieces[item]
        facts = (
            f"{self._in_run[item]}× in the run" if item in self._in_run else "",
            text.token(piece) if piece != label else "",
        )
        typed = self.field.value.strip().lower()
        partly = (
            "only its beginning: the whole is several tokens"
            if len(label.strip()) < len(typed) and typed.startswith(label.strip().lower()) and not typed.isdecimal()
            else ""
        )
        return text.token(label), text.dotted(partly, *facts, f"id {item}")

    def action_complete(self) -> None:
        return None

    def choose(self, item: int) -> None:
        self.dismiss(str(item))


def choose_token(scene: Scene, effect: str, then: Callable[[Scene, int], Scene]) -> Dialog | Scene:
    if scene.tokens is None:
        return scene
    return Dialog(VocabularySearch(scene.tokens.input.ids, effect), lambda scene, id: then(scene, int(id)))
