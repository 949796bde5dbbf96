"""What the user has chosen to look at."""

from typing import Literal

from msgspec import Struct, field

from explorer.records.questions import ModelSpec, Prompt

ViewName = Literal["model", "tokens", "attention", "predict"]


class State(Struct, frozen=True):
    model: ModelSpec | None = None
    prompt: Prompt = field(default_factory=Prompt)
    uses_sample: bool = True
    """The model's sample stands in for the prompt's text, until the user gives one."""
    view: ViewName = "model"
    layer: int = 0
    head: int = 0
    position: int | None = None
    """None follows the text: its first mask, or else its last token."""
    hint: str = ""
    options: ModelSpec | None = None
    """Model options that were given without a model, for the first one picked."""
