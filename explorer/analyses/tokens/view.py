"""The tokenizer's steps, with pages for the inside of a word and for the embedding."""

from textual.geometry import Size

from explorer.analyses.tokens.draw.embedding import embedding_panel, similarity_panel
from explorer.analyses.tokens.draw.token_table import token_table
from explorer.analyses.tokens.draw.tokens import steps_panel
from explorer.analyses.tokens.draw.word import count_steps, word_panel
from explorer.analyses.tokens.question import AskEmbedding, AskSimilarity, AskSteps, AskTokens, AskWord, Similarity
from explorer.app.cursor import stepped, to_run, to_whole
from explorer.app.scene import Scene
from explorer.app.state import Spot
from explorer.app.views.base import Dialog, Layout, Panels, View
from explorer.app.views.notices import Notice, dated, latest, opening_notice, tokens_notice
from explorer.app.widgets.vocabulary import choose_token
from explorer.drawing import palette
from explorer.drawing.lines import message, page_start
from explorer.drawing.matrix import resolution
from explorer.records.base import Record
from explorer.records.questions import Question
from explorer.records.status import Failure
from explorer.records.token_steps import Embedding, InsideWord, Tokens
from explorer.records.tokens import Encoding

# The steps are asked for this many tokens at a time, so a text of any length scrolls alike.
_STRETCH = 512
_BACK = "Esc goes back to the steps."


class TokensView(View):
    dispensable = ("vocabulary",)

    def __init__(self) -> None:
        self._beyond: tuple[Encoding, int, int] | None = None
        """Where this view's cursor is among the tokens that aren't run, with the text and shared position of then."""
        self._word: InsideWord | None = None
        self._step = 0

    @property
    def has_side(self) -> bool:
        return self.page != "word"

    def side_width(self, width: int) -> int:
        return width * 2 // 5 if self.page == "embedding" else max(width * 3 // 10, 52)

    def offers(self, word: str, scene: Scene) -> bool:
        return self.page == "embedding" if word == "layer" else super().offers(word, scene)

    def spot(self, scene: Scene) -> Spot:
        return Spot(self.page, row=self._step if self.page == "word" else 0)

    def open_at(self, spot: Spot, scene: Scene) -> None:
        self.page, self._step = spot.page, spot.row

    def data(self, scene: Scene, layout: Layout) -> Record | Question | None:
        if self.page == "embedding":
            return AskEmbedding(scene.run, scene.position) if scene.run else None
        return AskTokens() if scene.run else None

    def copied(self, scene: Scene) -> tuple[str, str] | None:
        return (str(list(scene.run.ids)), "the ids") if self.page is None and scene.run else None

    def questions(self, scene: Scene, layout: Layout) -> list[Question]:
        asked, encoding = scene.tokens_question, scene.tokens
        if asked is None or encoding is None or not scene.answer_to(asked):
            return []
        at = self._position(scene, encoding)
        if self.page == "word":
            return [AskWord(at, given=asked.given)]
        if self.page != "embedding":
            return [AskSteps(at // _STRETCH * _STRETCH, (at // _STRETCH + 1) * _STRETCH, given=asked.given)]
        questions: list[Question] = []
        if scene.run and layout.main:
            questions.append(AskEmbedding(scene.run, scene.position))
        if scene.run and layout.side:
            length = len(scene.run.ids)
            size = min(resolution(length, *layout.side))
            start = page_start(scene.position, size, length)
            questions.append(AskSimilarity(scene.run, scene.state.layer, start, start + size))
        return questions

    def draw(self, scene: Scene, layout: Layout) -> Panels | Notice:
        if notice := tokens_notice(scene):
            return notice
        if self.page == "embedding":
            return self._draw_embedding(scene, layout)
        question, answer = scene.last(AskWord if self.page == "word" else AskSteps)
        current = question is not None and question.given.prompt == scene.prompt
        if isinstance(answer, Failure):
            return Notice(answer.message, palette.WARNING, f"← → choose another token. {_BACK}")
        if isinstance(answer, InsideWord) and layout.main:
            return self._draw_word(answer, layout.main, current)
        if not isinstance(answer, Tokens) or scene.tokens is None:
            return Notice("tokenizing…") if scene.connected else opening_notice(scene)
        at = self._position(scene, scene.tokens)
        return Panels(
            dated(steps_panel(answer, *layout.main, at), current) if layout.main else [],
            dated(token_table(answer, *layout.side, at), current) if layout.side else [],
        )

    def step_token(self, scene: Scene, steps: int) -> Scene:
        """Only here can the cursor go on into the part of a text that isn't run."""
        if (encoding := scene.tokens) is None or self.page == "embedding":
            self._beyond = None
            return super().step_token(scene, steps)
        at = stepped(self._position(scene, encoding), steps, encoding.counts.tokens)
        position = to_run(encoding, at)
        self._beyond = None if to_whole(encoding, position) == at else (encoding, position, at)
        return scene.choosing(position=position)

    def move(self, scene: Scene, steps: int) -> Scene:
        if self.page != "word":
            return self.step_token(scene, steps)
        self._step = stepped(self._step, steps, count_steps(self._word) if self._word else 0)
        return scene

    def search_vocabulary(self, scene: Scene) -> Dialog | Scene:
        def go_to(scene: Scene, id: int) -> Scene:
            ids = scene.tokens.input.ids if scene.tokens else ()
            return scene.choosing(position=ids.index(id)) if id in ids else scene

        return choose_token(scene, "finds it in the run", go_to)

    def _position(self, scene: Scene, encoding: Encoding) -> int:
        """Among the whole text's tokens."""
        if self._beyond and self._beyond[:2] == (encoding, scene.position):
            return self._beyond[2]
        return to_whole(encoding, scene.position)

    def _draw_word(self, record: InsideWord, size: Size, current: bool) -> Panels:
        is_another = self._word is not None and record.word != self._word.word
        self._word, self._step = record, 0 if is_another else stepped(self._step, 0, count_steps(record))
        return Panels(dated(word_panel(record, *size, self._step), current), [])

    def _draw_embedding(self, scene: Scene, layout: Layout) -> Panels | Notice:
        if scene.tokens and self._position(scene, scene.tokens) != to_whole(scene.tokens, scene.position):
            return Notice("This token is past what the model takes, so it has no vectors.", palette.WARNING, "Press ←.")
        main, side = [], []
        if layout.main:
            if isinstance(found := latest(scene, AskEmbedding, Embedding, _BACK), Notice):
                return found
            main = dated(embedding_panel(found[0], *layout.main), found[1])
        if layout.side:
            if isinstance(similar := latest(scene, AskSimilarity, Similarity, _BACK), Notice):
                return Panels(main, message(similar.text, *layout.side, "cosines", similar.style))
            position = scene.position if similar[1] else None
            side = dated(similarity_panel(similar[0], *layout.side, layout.colours, position), similar[1])
        return Panels(main, side)
