"""A guided walk through the app."""

from typing import Any

from msgspec import Struct, field

from explorer.records.tasks import Task

SHIPPED = ("attention", "bert", "gpt", "albert", "electra", "reformer")


class Step(Struct, frozen=True, kw_only=True):
    caption: str
    model: str | None = None
    task: Task | None = None
    compare: str | None = None
    text: str | None = None
    pair: str | None = None
    decoder_text: str | None = None
    chat: bool = False
    bos: bool = False
    ablate: str = ""
    sample: bool = False
    """The model's own sample in place of a text. It has that model's mask token, or the pair that its task needs."""
    keep_text: bool = False
    """The text as the step before has left it."""
    do: tuple[str, ...] = ()
    """Actions, by their titles."""
    options: dict[str, Any] = field(default_factory=dict)
    """The step's other keys, which are the app's options."""


class Tour(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    title: str
    model: str
    text: str | None = None
    step: tuple[Step, ...]

    @property
    def models(self) -> list[str]:
        named = (name for step in self.step for name in (step.model, step.compare) if name)
        return list(dict.fromkeys((self.model, *named)))
