"""What the user has chosen to look at."""

from typing import Literal

from msgspec import Struct

from explorer.records.questions import ModelSpec

ViewName = Literal["model", "tokens", "attention", "predict"]


class State(Struct, frozen=True):
    model: ModelSpec | None = None
    text: str | None = None
    """None stands for the model's sample text."""
    view: ViewName = "model"
    layer: int = 0
    head: int = 0
    position: int | None = None
    """None follows the text: its first mask, or else its last token."""
    hint: str = ""
    options: ModelSpec | None = None
    """Model options that were given without a model, for the first one picked."""
