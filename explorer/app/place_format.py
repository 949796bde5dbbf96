"""A saved place as JSON. The view and the cursor go by the names of the app's options, which are promised to users."""

from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct, json

from explorer.app.options import options_in, with_options
from explorer.app.state import State
from explorer.records.inputs import ModelSpec, Other, Prompt, Sampling
from explorer.records.sites import Site, ablations_of, names_of


class Place(NamedTuple):
    saved: float
    """Seconds since 1970."""
    state: State


class _Text(Struct, frozen=True):
    prompt: Prompt
    is_sample: bool


class _Format2(Struct, frozen=True):
    format: Literal[2]
    saved: float
    model: ModelSpec
    compare: ModelSpec | None
    text: _Text
    set_aside: _Text | None
    ablate: list[str]
    sampling: Sampling
    options: dict[str, Any]


def encoded(place: Place) -> bytes:
    state = place.state
    assert state.model is not None
    texts = _Text(state.prompt, state.uses_sample), _Text(*state.set_aside) if state.set_aside else None
    models = state.model, state.compared.spec if state.compared else None
    return json.encode(
        _Format2(2, place.saved, *models, *texts, names_of(state.edits), state.sampling, options_in(state))
    )


def decoded(content: bytes) -> Place:
    fields = json.decode(content)
    file = msgspec.convert(_from_format_1(fields) if fields["format"] == 1 else fields, _Format2)
    state = State(
        file.model,
        file.text.prompt,
        file.text.is_sample,
        edits=ablations_of(file.ablate),
        sampling=file.sampling,
        compared=Other(file.compare) if file.compare else None,
        set_aside=(file.set_aside.prompt, file.set_aside.is_sample) if file.set_aside else None,
    )
    return Place(file.saved, with_options(state, file.options))


def _from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    """It was the app's whole state, with each view's options in a struct of their own."""
    state = fields["state"]
    prompt, aside, spot = state["prompt"], state["set_aside"], state["spot"]
    options = {name: state[name] for name in ("view", "layer", "head", "position", "decoder_position", "kind")}
    options |= {"key": state["other"], "track": state["tracked"], "baseline": prompt["baseline"]}
    options |= {"ending": state["endings"], "max_new_tokens": state["new_tokens"]}
    options |= spot | state["attention"] | state["causes"]
    if spot["page"] == "grid":
        options["zoom"] = spot["zoom"]
    if options["parts"] == "heads":
        options["parts"] = None
    if options["method"] == "direct" and not options["baseline"]:
        options["method"] = None
    heads = [Site("head", head["layer"], head["head"], head["kind"]) for head in prompt["off"]]
    return {
        "format": 2,
        "saved": fields["saved"],
        "model": state["model"],
        "compare": state["compared"] and state["compared"]["spec"],
        "text": {"prompt": prompt, "is_sample": state["uses_sample"]},
        "set_aside": aside and {"prompt": aside[0], "is_sample": aside[1]},
        "ablate": list(map(str, heads)),
        "sampling": state["sampling"],
        "options": options,
    }
