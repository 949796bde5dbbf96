"""The tokenizer's steps."""

from explorer.app.cursor import stepped
from explorer.app.scene import Scene
from explorer.app.views.base import Layout, Notice, Panels, View, dated, tokens_notice
from explorer.render.token_table import token_table
from explorer.render.tokens import steps_panel


class TokensView(View):
    def side_width(self, width: int) -> int:
        return max(width * 3 // 10, 52)

    def draw(self, scene: Scene, layout: Layout) -> Panels | Notice:
        if notice := tokens_notice(scene):
            return notice
        assert scene.tokens is not None
        current = not scene.is_tokenizing
        return Panels(
            dated(steps_panel(scene.tokens, *layout.main, scene.position), current) if layout.main else [],
            dated(token_table(scene.tokens, *layout.side, scene.position), current) if layout.side else [],
        )

    def move(self, scene: Scene, steps: int) -> Scene:
        if scene.tokens is None:
            return scene
        return scene.choosing(position=stepped(scene.position, steps, len(scene.tokens.tokens)))
