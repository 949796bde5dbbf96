"""What the user has chosen to look at."""

from typing import Literal

from msgspec import Struct, field

from explorer.records.heads import Score
from explorer.records.inputs import Choice, Method, MetricName, ModelSpec, Other, Parts, Prompt, Sampling
from explorer.records.sites import Kind

ViewName = Literal["model", "tokens", "attention", "predict", "lens", "causes", "compare"]
PAGES: dict[ViewName, tuple[str, ...]] = {
    "model": ("source", "config", "report"),
    "tokens": ("word", "embedding"),
    "attention": ("text", "arithmetic", "grid", "table"),
    "predict": ("score", "endings", "generation"),
    "lens": (),
    "causes": (),
    "compare": ("weights", "answers", "hidden", "moved"),
}
"""Besides each view's first."""

NEW_TOKENS = 100


class AttentionOptions(Struct, frozen=True):
    mean: bool = False
    words: bool = False
    without_sink: bool = False
    """The scale ends at the largest weight on any key but the first."""
    incoming: bool = False
    """The cursor's token is the key, and not the query."""
    zoom: int = 0
    """How often the window has been halved."""


class CausesOptions(Struct, frozen=True):
    method: Method = "direct"
    parts: Parts = "heads"
    target: Choice | None = None
    """None follows the top prediction."""
    versus: Choice | None = None
    metric: MetricName | None = None
    """None is the method's default."""


class Spot(Struct, frozen=True):
    """Where one is within a view."""

    page: str | None = None
    side: bool = False
    """On the side panel, where that is a page of its own."""
    row: int = 0
    module: str | None = None
    sort: Score | Literal["change"] | None = None
    ascending: bool = False
    zoom: int = 0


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
    kind: Kind | None = None
    decoder_position: int | None = None
    """None is the decoder's last token in the Attention view, and its first in the others."""
    other: int | None = None
    """The token at the other end of the cursor's attention. None follows the strongest."""
    attention: AttentionOptions = field(default_factory=AttentionOptions)
    set_aside: tuple[Prompt, bool] | None = None
    """The prompt and `uses_sample`, while a repeated random sequence stands in."""
    remark: str = ""
    """Why the last key did what it did. The next one ends it."""
    tracked: tuple[Choice, ...] = ()
    sampling: Sampling = field(default_factory=Sampling)
    new_tokens: int = NEW_TOKENS
    endings: tuple[str, ...] = ()
    causes: CausesOptions = field(default_factory=CausesOptions)
    compared: Other | None = None
    spot: Spot = field(default_factory=Spot)
    """Only for opening and for saving. In between, each view keeps its own."""
