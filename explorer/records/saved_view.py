"""A view as flat settings. They are the app's options on the command line, and a step's in a tour."""

from typing import Literal

from msgspec import Struct, structs

from explorer.analyses.causes.results import METRICS_OF, methods_to_try
from explorer.errors import ExplorerError, check_number, check_text
from explorer.records.generation import check_new_tokens
from explorer.records.heads import Score
from explorer.records.inputs import Choice, Method, MetricName, Parts, choice_of
from explorer.records.sites import Kind
from explorer.records.state import NEW_TOKENS, PAGES, AttentionOptions, CausesOptions, Spot, State, ViewName

Order = Literal[Score, "change"]

_DEEPEST_ZOOM, _MOST_ROWS = 20, 10**9


class SavedView(Struct, frozen=True, kw_only=True, rename="kebab", forbid_unknown_fields=True):
    view: ViewName | None = None
    page: str | None = None
    side: bool = False
    row: int = 0
    module: str | None = None
    layer: int | None = None
    head: int | None = None
    position: int | None = None
    decoder_position: int | None = None
    key: int | None = None
    kind: Kind | None = None
    mean: bool = False
    words: bool = False
    incoming: bool = False
    without_sink: bool = False
    zoom: int = 0
    sort: Order | None = None
    ascending: bool = False
    track: tuple[str, ...] = ()
    ending: tuple[str, ...] = ()
    max_new_tokens: int = NEW_TOKENS
    method: Method | None = None
    metric: MetricName | None = None
    parts: Parts | None = None
    target: str | None = None
    versus: str | None = None
    baseline: str | None = None


def opened(saved: SavedView, base: State) -> State:
    """`base` has the models, the text and the sampling, and the head to keep if none is given."""
    view = saved.view or ("compare" if base.compared else "model")
    _check(saved, view)
    # Which text Predict and Lens read isn't known until the model is. Each view takes the position that is its own.
    position, decoder_position = saved.position, saved.decoder_position
    if decoder_position is None and saved.kind in ("decoder", "cross") and not saved.incoming:
        position, decoder_position = None, position
    elif decoder_position is None and (view in ("predict", "lens", "causes") or saved.kind == "decoder"):
        decoder_position = position
    method = saved.method or methods_to_try(None, saved.metric, bool(saved.baseline), None)[0]
    is_grid = saved.page == "grid"
    return structs.replace(
        base,
        prompt=structs.replace(base.prompt, baseline=saved.baseline and check_text(saved.baseline)),
        view=view,
        layer=base.layer if saved.layer is None else saved.layer,
        head=base.head if saved.head is None else saved.head,
        position=position,
        decoder_position=decoder_position,
        other=saved.key,
        kind=saved.kind,
        attention=AttentionOptions(
            saved.mean, saved.words, saved.without_sink, saved.incoming, saved.zoom * (not is_grid)
        ),
        tracked=tuple(map(choice_of, saved.track)),
        endings=saved.ending,
        new_tokens=check_new_tokens(saved.max_new_tokens),
        causes=CausesOptions(
            method,
            (method == "patching" and saved.parts) or "heads",
            saved.target and choice_of(saved.target),
            saved.versus and choice_of(saved.versus),
            saved.metric,
        ),
        spot=Spot(saved.page, saved.side, saved.row, saved.module, saved.sort, saved.ascending, saved.zoom * is_grid),
    )


def saved_view(state: State) -> SavedView:
    spot, attention, causes = state.spot, state.attention, state.causes
    alike = structs.asdict(attention) | structs.asdict(spot)
    alike["zoom"] = spot.zoom if spot.page == "grid" else attention.zoom
    return SavedView(
        **alike,
        view=state.view,
        layer=state.layer or None,
        head=state.head or None,
        position=state.position,
        decoder_position=state.decoder_position,
        key=state.other,
        kind=state.kind,
        track=tuple(map(_spelled, state.tracked)),
        ending=state.endings,
        max_new_tokens=state.new_tokens,
        method=causes.method if causes.method != "direct" or state.prompt.baseline else None,
        metric=causes.metric if causes.metric in METRICS_OF[causes.method] else None,
        parts=None if causes.parts == "heads" else causes.parts,
        target=None if causes.target is None else _spelled(causes.target),
        versus=None if causes.versus is None else _spelled(causes.versus),
        baseline=state.prompt.baseline,
    )


def _spelled(choice: Choice) -> str:
    return f"id:{choice}" if isinstance(choice, int) else choice


def _check(saved: SavedView, view: ViewName) -> None:
    for name, value in structs.asdict(saved).items():
        check_number(name.replace("_", "-"), value)
    if saved.method and saved.metric:
        methods_to_try(saved.method, saved.metric, saved.method == "patching", None)
    if saved.page and saved.page not in PAGES[view]:
        pages = f"Its pages are {', '.join(PAGES[view])}." if PAGES[view] else "It has only one."
        raise ExplorerError(f"The {view} view has no page {saved.page!r}. {pages}")
    if saved.sort and saved.page != ("weights" if saved.sort == "change" else "table"):
        raise ExplorerError(
            "A score sorts the attention view's table page, and change the compare view's weights page."
        )
    if not (0 <= saved.zoom <= _DEEPEST_ZOOM and 0 <= saved.row < _MOST_ROWS):
        raise ExplorerError(f"The zoom is from 0 to {_DEEPEST_ZOOM}, and a row counts from 0.")
