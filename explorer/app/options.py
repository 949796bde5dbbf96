"""A state as flat options, such as `{"view": "lens", "layer": 3}`: on a command line, in a tour or in a saved place."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Literal

import msgspec
from msgspec import structs

from explorer import registry
from explorer.app.state import Spot, State
from explorer.errors import ExplorerError, check_number
from explorer.records.command_line import check_alike, command_line, sampling_options
from explorer.records.inputs import Given
from explorer.records.options import VIEW, Option, OptionField, changed_options, options_of

_DEEPEST_ZOOM, _MOST_ROWS = 20, 10**9


@cache
def app_options() -> dict[str, OptionField]:
    """The view, the place in it, the cursor, and then each view's own."""
    analyses = registry.analyses()
    choices: Any = Literal
    view = OptionField("view", choices[tuple(analyses)] | None, None, Option(f"{', '.join(analyses)}.", VIEW, "NAME"))
    own = (field for analysis in analyses.values() for field in options_of(analysis.options))
    fields = {field.name: field for field in (view, *options_of(Spot), *options_of(State), *own)}
    sorts = (name for analysis in analyses.values() for names in analysis.sorts.values() for name in names)
    fields["sort"] = fields["sort"]._replace(type=choices[tuple(sorts)] | None)
    return fields


def options_in(state: State) -> dict[str, Any]:
    """Without those that have their defaults."""
    values = {"view": state.view} | changed_options(state.spot) | changed_options(state) | state.options
    return {
        name: values[name] for name, field in app_options().items() if values.get(name, field.default) != field.default
    }


def with_options(state: State, given: Mapping[str, Any]) -> State:
    """Options that don't go together are refused."""
    options = {name: msgspec.convert(value, app_options()[name].type) for name, value in given.items()}
    for name, value in options.items():
        check_number(name.replace("_", "-"), value)
    spot, own = (
        {name: options.pop(name) for name in kind.__struct_fields__ if name in options} for kind in (Spot, State)
    )
    state = structs.replace(state, **own, spot=Spot(**spot), options=options)
    _check(state)
    return state


def opened(options: Mapping[str, Any], base: State) -> State:
    """As a user gives them, with one position for whichever text it is in. `base` has the models and the text."""
    options = dict(options)
    if base.compared:
        options.setdefault("view", next(view for view, one in registry.analyses().items() if one.compares))
    for view, analysis in registry.analyses().items():
        if analysis.opened_by in options:
            options.setdefault("view", view)
    state = with_options(base, options)
    if state.decoder_position is not None:
        return state
    # Which text a view reads isn't known until the model is. Each takes the position that is its own.
    if state.kind in ("decoder", "cross") and not state.incoming:
        return structs.replace(state, position=None, decoder_position=state.position)
    if state.analysis.cursor == "output" or state.kind == "decoder":
        return structs.replace(state, decoder_position=state.position)
    return state


def for_another_model(options: Mapping[str, Any]) -> dict[str, Any]:
    marks = {name: app_options()[name].option for name in options}
    return {name: options[name] for name, mark in marks.items() if not (mark.is_token or mark.is_per_model)}


def app_command(state: State) -> str:
    """The command that opens the app in this state."""
    assert state.model is not None
    options = sampling_options(state.sampling)
    options |= {name: app_options()[name].written(value) for name, value in options_in(state).items()}
    if state.compared:
        check_alike(state.model, state.compared.spec)
        options["compare"] = state.compared.spec.name
    prompt = structs.replace(state.prompt, text="") if state.uses_sample else state.prompt
    return command_line([], [state.model], Given(prompt, "refuse", state.edits), options)


def _check(state: State) -> None:
    analysis, spot = state.analysis, state.spot
    for one in registry.analyses().values():
        msgspec.convert(state.options, one.options).check()
    if spot.page and spot.page not in analysis.pages:
        pages = f"Its pages are {', '.join(analysis.pages)}." if analysis.pages else "It has only one."
        raise ExplorerError(f"The {state.view} view has no page {spot.page!r}. {pages}")
    if spot.sort and spot.sort not in analysis.sorts.get(spot.page or "", ()):
        view, page = next(
            (one.view, page)
            for one in registry.analyses().values()
            for page, names in one.sorts.items()
            if spot.sort in names
        )
        place = f"'s {page} page. Give that view and page too." if page else ". Give that view too."
        raise ExplorerError(f"{spot.sort} sorts the {view} view{place}")
    if not (0 <= state.zoom <= _DEEPEST_ZOOM and 0 <= spot.row < _MOST_ROWS):
        raise ExplorerError(f"The zoom is from 0 to {_DEEPEST_ZOOM}, and a row counts from 0.")
