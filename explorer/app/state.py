"""What the user has chosen to look at. The annotated fields are also the app's options, and a tour step's keys."""

from typing import Annotated, Any

from msgspec import Struct, field

from explorer import registry
from explorer.records.analysis import Analysis
from explorer.records.inputs import ModelSpec, Other, Prompt, Sampling
from explorer.records.options import CURSOR, HEAD, LAYER, VIEW, AttentionKind, KeyPosition, Option, Position, Tracked
from explorer.records.sites import Edit


class Spot(Struct, frozen=True):
    """Where one is within a view."""

    page: Annotated[str | None, Option("One of its pages, such as grid, score or config.", VIEW)] = None
    side: Annotated[bool, Option("The side panel, where that is a page.", VIEW)] = False
    row: Annotated[int, Option("The selected row.", VIEW)] = 0
    module: Annotated[str | None, Option("The selected module or tensor.", VIEW, "PATH")] = None
    sort: Annotated[str | None, Option("What to sort the page's table by.", VIEW, "SCORE")] = None
    ascending: Annotated[bool, Option("Smallest first.", VIEW)] = False


class State(Struct, frozen=True):
    model: ModelSpec | None = None
    prompt: Prompt = field(default_factory=Prompt)
    uses_sample: bool = True
    """The model's sample stands in for the prompt's text, until the user gives one."""
    view: str = field(default_factory=lambda: next(iter(registry.analyses())))
    layer: Annotated[int, LAYER] = 0
    head: Annotated[int, HEAD] = 0
    position: Position = None
    """None follows the text: its first mask, or else its last token."""
    decoder_position: Annotated[
        int | None, Option("The decoder's token. --position is then the encoder's.", CURSOR)
    ] = None
    """None is the decoder's last token where attention is shown, and its first elsewhere."""
    key: KeyPosition = None
    """The token at the other end of the cursor's attention. None follows the strongest."""
    kind: AttentionKind = None
    incoming: Annotated[bool, Option("What looks at the token.", VIEW)] = False
    """The cursor's token is the key, and not the query."""
    zoom: Annotated[int, Option("How often to zoom in.", VIEW)] = 0
    track: Tracked = ()
    edits: tuple[Edit, ...] = ()
    sampling: Sampling = field(default_factory=Sampling)
    compared: Other | None = None
    options: dict[str, Any] = field(default_factory=dict)
    """The views' own, by name."""
    spot: Spot = field(default_factory=Spot)
    """Only for opening and for saving. In between, each view keeps its own."""
    set_aside: tuple[Prompt, bool] | None = None
    """The prompt and `uses_sample`, while ids stand in for it."""
    hint: str = ""
    remark: str = ""
    """Why the last key did what it did. The next one ends it."""
    first_model: ModelSpec | None = None
    """Model options that were given without a model, for the first one picked."""

    @property
    def analysis(self) -> Analysis:
        return registry.analyses()[self.view]
