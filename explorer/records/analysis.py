"""What an analysis tells the rest of the program about itself, in its folder's `__init__.py`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from explorer.records.inputs import RunId
from explorer.records.model import ModelInfo
from explorer.records.questions import Question


class Key(NamedTuple):
    """`Key("plus", "Zoom in", "zoom", 1)` calls the view's `zoom(scene, 1)`."""

    keys: str
    """Textual's names, with spaces between them."""
    title: str
    """Users' settings and tours name the key by this, so a released title stays."""
    method: str
    argument: Any = ()
    """A tuple for several."""
    footer: str = ""
    """Its word in the footer. Neighbours with the same word share an entry."""
    asks: bool = False
    """It waits for the user to type, so no tour can press it."""
    in_every_view: bool = False


class ViewOptions(Struct, frozen=True):
    """A view's own options, as annotated fields."""

    def check(self) -> None:
        """Refuses those that don't go together."""


@dataclass(frozen=True)
class Analysis:
    view: str
    """For `--view`. The view named `lens` is the class `LensView` in the folder's `view` module."""
    commands: Mapping[str, type[Question]] = field(default_factory=dict)
    pages: tuple[str, ...] = ()
    """Besides the view's first."""
    sorts: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By page, what `--sort` can be."""
    options: type[ViewOptions] = ViewOptions
    editors: Mapping[str, str] = field(default_factory=dict)
    """The options that are typed in an editor under the text, each with its caption."""
    keys: tuple[Key, ...] = ()
    cursor: Literal["input", "output", "attention"] = "input"
    """In an encoder-decoder: the cursor is in the encoder's text, the decoder's, or whichever is attending."""
    number: int | None = None
    """Its key, where that isn't the first free digit."""
    opened_by: str | None = None
    """An option with which the app opens on this view."""
    opens_on_a_run: bool = True
    shows_predictions: bool = False
    compares: bool = False
    """It shows the second model."""
    overview: Callable[[RunId, Mapping[str, Any], ModelInfo], Question] | None = None
    """What is printed of it without a terminal, given the app's options."""
