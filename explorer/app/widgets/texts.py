"""The editor, and further ones for the other text of a pair, for a decoder, and for a view's own texts."""

from textual.app import ComposeResult
from textual.containers import Vertical

from explorer import registry
from explorer.app.scene import Scene
from explorer.app.views.base import View
from explorer.app.widgets.editor import Editor
from explorer.drawing import text
from explorer.records.tokens import Encoding

_FORMS = {"text": "text", "chat": "user's message", "messages": "conversation as JSON", "ids": "ids"}
_OTHERS = {
    "pair": "second text of the pair · empty it to remove it",
    "decoder_text": "the decoder's text · empty it for the model's own",
    **{option: caption for one in registry.analyses().values() for option, caption in one.editors.items()},
}


class Texts(Vertical):
    def __init__(self) -> None:
        super().__init__(id="texts")
        self.first, self.others = Editor("editor"), {option: Editor(option) for option in _OTHERS}
        for editor in self.others.values():
            editor.display = False

    def compose(self) -> ComposeResult:
        yield from (self.first, *self.others.values())

    def show(self, scene: Scene, view: View, encoding: Encoding | None, most_lines: int, undoable: bool) -> None:
        prompt = scene.prompt or scene.state.prompt
        parts = [
            _FORMS[prompt.form],
            "with BOS" if prompt.bos else "",
            "" if prompt.special_tokens else "no special tokens",
        ]
        cut = encoding.cut if encoding and not encoding.provisional else None
        if encoding and encoding.provisional:
            parts.append("provisional tokens")
        elif encoding and cut:
            parts.append(f"{len(encoding.labels):,} tokens fit · {cut.tokens:,} more are not run")
        elif encoding:
            parts.append(text.counted(len(encoding.labels), "token"))
        if prompt.continuation:
            parts.append(
                "the decoder's text is generated" if scene.kind else f"the last {len(prompt.continuation):,} generated"
            )
        # In any other form, the editor doesn't hold the text that the offsets are about.
        cut_at = cut.start if cut and encoding and encoding.prompt == scene.prompt and prompt.form == "text" else None

        self.first.mirror(scene.prompt.text if scene.prompt else "", undoable)
        self.first.annotate(text.dotted(*parts), cut is not None, scene.state.remark or scene.state.hint, cut_at)
        self.first.styles.max_height = most_lines + 2
        for option, editor in self.others.items():
            if hasattr(prompt, option):
                typed = getattr(prompt, option)
                has_text = typed is not None
            else:
                typed = scene.state.options.get(option)
                has_text = bool(typed) and option in scene.state.analysis.editors and view.shows_editor(option, scene)
            # Set once: each change lays the screen out again, which comes back here.
            editor.display = has_text or self.screen.focused is editor
            editor.mirror(typed or "")
            editor.annotate(_OTHERS[option], False, "", None)
            editor.styles.max_height = max(most_lines - 1, 1) + 2
