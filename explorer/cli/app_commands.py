"""The commands that open the app."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

from explorer import registry
from explorer.app.options import app_options, opened, options_in
from explorer.app.state import State
from explorer.cli import completing
from explorer.cli import options as o
from explorer.cli.shared_options import made_by, maker_of, sampling_from, spec_from
from explorer.cli.text_input import TextOptions, text_from
from explorer.errors import ExplorerError, check_text
from explorer.records.inputs import ModelSpec, Other, Sampling
from explorer.records.options import VIEW

_view_from = maker_of(app_options().values(), page=completing.pages)


@made_by(spec=spec_from, texts=text_from, options=_view_from, sampling=sampling_from, optional_model=True)
def app(
    spec: ModelSpec,
    texts: TextOptions,
    options: dict[str, Any],
    sampling: Sampling,
    hint: Annotated[
        str, Option(help="A line to show under the text, until it is edited.", show_default=False, rich_help_panel=VIEW)
    ] = "",
    compare: o.Compare = None,
) -> None:
    """See what a transformer does with a text. Without a terminal, print an overview."""
    from explorer.cli.launch import has_terminal, launch

    given, has_text = texts.read(), texts.source is not None
    base = State(
        spec if spec.name else None,
        given.prompt,
        not has_text,
        edits=given.edits,
        sampling=sampling,
        compared=Other(spec.beside(compare)) if compare else None,
        hint=hint,
        first_model=spec,
    )
    state = opened(options, base)
    if has_terminal(text_given=has_text):
        raise typer.Exit(launch(state))
    if not spec.name:
        raise ExplorerError("There is no terminal to ask for a model in. Name one: explorer openai-community/gpt2")
    from explorer.cli.delivery import Delivery

    if compare:
        (kind,) = next(one for one in registry.analyses().values() if one.compares).commands.values()
        fields: dict[str, Any] = {
            "other": Other(spec.beside(compare), may_download=True),
            "position": options.get("position"),
        }
        Delivery().once(spec, lambda session: session.show(kind(**fields), given if has_text else None))
    else:
        Delivery().once(spec, lambda session: session.overview(given, not has_text, options_in(state)))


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
