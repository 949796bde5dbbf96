"""The commands that open the app."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

from explorer.cli import completing
from explorer.cli import options as o
from explorer.cli.shared_options import made_by, sampling_from, spec_from
from explorer.cli.text_input import Given, text_from
from explorer.errors import ExplorerError, check_text
from explorer.records.inputs import ModelSpec, Other, Sampling
from explorer.records.saved_view import Order, SavedView, opened
from explorer.records.state import NEW_TOKENS, State, ViewName

_VIEW = "View (in the app, Y copies these for where you are)"


def _about(help: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=help, show_default=False, rich_help_panel=_VIEW, **more)


def view_from(
    *,
    view: Annotated[
        ViewName | None, _about("model, tokens, attention, predict, lens, causes or compare.", metavar="NAME")
    ] = None,
    page: Annotated[
        str | None, _about("One of its pages, such as grid, score or config.", autocompletion=completing.pages)
    ] = None,
    side: Annotated[bool, _about("The side panel, where that is a page.", "--side")] = False,
    row: Annotated[int, _about("The selected row.")] = 0,
    module: Annotated[str | None, _about("The selected module or tensor.", metavar="PATH")] = None,
    layer: o.Layer = None,
    head: o.Head = None,
    position: o.Position = None,
    decoder_position: Annotated[int | None, _about("The decoder's token. --position is then the encoder's.")] = None,
    key: o.Key = None,
    kind: o.Kind = None,
    mean: Annotated[bool, _about("The mean of the layer's heads.", "--mean")] = False,
    words: Annotated[bool, _about("Attention between whole words.", "--words")] = False,
    incoming: Annotated[bool, _about("What looks at the token.", "--incoming")] = False,
    without_sink: Annotated[bool, _about("Scale without the first token.", "--without-sink")] = False,
    zoom: Annotated[int, _about("How often to zoom in.")] = 0,
    sort: Annotated[
        Order | None, _about("A score of the heads' table, or change for weights.", metavar="SCORE")
    ] = None,
    ascending: Annotated[bool, _about("Smallest first.", "--ascending")] = False,
    track: Annotated[list[str] | None, _about("A token to follow. Can be repeated.", metavar="TOKEN")] = None,
    ending: Annotated[list[str] | None, _about("A continuation to rank. Can be repeated.", metavar="TEXT")] = None,
    max_new_tokens: o.MaxNewTokens = NEW_TOKENS,
    method: o.Method = None,
    metric: o.Metric = None,
    parts: o.Parts = None,
    target: o.Target = None,
    versus: o.Versus = None,
    baseline: o.Baseline = None,
) -> SavedView:
    given: dict[str, Any] = locals() | {"track": tuple(track or ()), "ending": tuple(ending or ())}
    return SavedView(**given)


@made_by(spec=spec_from, given=text_from, saved=view_from, sampling=sampling_from, optional_model=True)
def app(
    spec: ModelSpec,
    given: Given,
    saved: SavedView,
    sampling: Sampling,
    hint: Annotated[str, _about("A line to show under the text, until it is edited.")] = "",
    compare: o.Compare = None,
    truncate: o.Truncate = False,
) -> None:
    """See what a transformer does with a text. Without a terminal, print an overview."""
    from explorer.cli.launch import has_terminal, launch

    has_text, compared = given.source is not None, Other(spec.beside(compare)) if compare else None
    base = State(
        spec if spec.name else None,
        given.prompt(),
        not has_text,
        hint=hint,
        options=spec,
        sampling=sampling,
        compared=compared,
    )
    state = opened(saved, base)
    if has_terminal(text_given=has_text):
        raise typer.Exit(launch(state))
    if not spec.name:
        raise ExplorerError("There is no terminal to ask for a model in. Name one: explorer openai-community/gpt2")
    from explorer.cli.delivery import Delivery

    if compared:
        prompt = base.prompt if has_text else None
        Delivery().once(spec, lambda printer: printer.compare(compared.spec, prompt, truncate, saved.position, 10))
    else:
        Delivery().once(spec, lambda printer: printer.overview(state, truncate))


def tour(
    name: Annotated[
        str | None,
        Argument(
            metavar="NAME", help="A tour, or a TOML file's path.", show_default=False, autocompletion=completing.tours
        ),
    ] = None,
    model: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="In place of the tour's own. Again for its second.",
            show_default=False,
            autocompletion=completing.models,
        ),
    ] = None,
    text: Annotated[str | None, Option(help="In place of the tour's own.", show_default=False)] = None,
    step: Annotated[int, Option(help="The step to start at, from 1.")] = 1,
    device: o.Device = "auto",
    dtype: o.Dtype = None,
    max_memory: o.MaxMemory = None,
    random_weights: o.RandomWeights = False,
) -> None:
    """Take a guided walk through the app, one key a step. Without a NAME, list the tours."""
    from explorer.app.guide import Guide
    from explorer.cli import tours
    from explorer.cli.launch import has_terminal, launch

    if name is None:
        tours.print_list()
        return
    chosen = tours.fitted(tours.read_tour(name), model or [], text and check_text(text))
    if not 1 <= step <= len(chosen.step):
        raise ExplorerError(f"There is no step {step}. This tour has 1 to {len(chosen.step)}.")
    guide = Guide(
        chosen,
        ModelSpec("", device=device, dtype=dtype, max_memory=max_memory, random_weights=random_weights),
        bool(model or text),
    )
    if has_terminal(text_given=False):
        raise typer.Exit(launch(guide.go(step - 1, State()), guide=guide))
    tours.print_steps(guide)
