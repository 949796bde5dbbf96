"""A model with its tokenizer."""

from typing import Any

from transformers import PreTrainedModel

from explorer.engine.run import Run
from explorer.engine.tree import module_tree
from explorer.records.model import Tree
from explorer.records.tokens import Tokens
from explorer.tokenizing.reader import Reader


class Model:
    def __init__(self, hf: PreTrainedModel, reader: Reader, notes: tuple[str, ...] = ()) -> None:
        self.hf, self.reader, self.notes = hf, reader, notes

    @property
    def tokenizer(self) -> Any:
        return self.reader.tokenizer

    def tree(self) -> Tree:
        return module_tree(self.hf, self.notes)

    def tokens(self, text: str, *, truncate: bool = False) -> Tokens:
        """Each step from the text to its ids. A text too long to run is shown whole, unless `truncate` is set."""
        return self.reader.tokens(text, "cut" if truncate else "keep")

    def run(self, text: str, *, truncate: bool = False) -> Run:
        """Put a text through the model, once. A text too long to run is refused, unless `truncate` is set."""
        return self.run_tokens(self.reader.tokens(text, "cut" if truncate else "refuse"))

    def run_tokens(self, tokens: Tokens) -> Run:
        return Run(self.hf, self.reader, tokens.run_id, self.notes + (tokens.notes[:1] if tokens.cut else ()))
