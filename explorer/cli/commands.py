"""The commands and their arguments. Each imports what it needs only when it runs."""

from typing import TYPE_CHECKING, Annotated

import typer

from explorer.cli import options as o
from explorer.cli.text_input import given_text, required_text
from explorer.errors import ExplorerError
from explorer.records.questions import ModelSpec
from explorer.records.state import State, ViewName

if TYPE_CHECKING:
    from explorer.cli.printing import Printer

BAD_INPUT = 2

_COMMANDS = """Commands print a view instead: explorer tree, tokens, attention or predict. Each has its own --help."""

printing = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
interactive = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def run(arguments: list[str]) -> int:
    """Anything that isn't a command's name is a model to open in the app."""
    names = {command.name for command in printing.registered_commands}
    program = printing if arguments and arguments[0] in names else interactive
    try:
        program(arguments, prog_name="explorer")
    except ExplorerError as error:
        from explorer.cli.output import Output

        Output().error(str(error))
        return BAD_INPUT
    except SystemExit as end:
        return int(end.code or 0)
    return 0


@interactive.command(epilog=_COMMANDS)
def app(
    model: o.OptionalModel = None,
    text: o.Text = None,
    view: Annotated[ViewName, typer.Option(help="The view to start in.")] = "model",
    hint: Annotated[
        str, typer.Option(help="A line to show under the text, until it is edited.", show_default=False)
    ] = "",
    layer: o.Layer = 0,
    head: o.Head = 0,
    position: o.Position = None,
    file: o.File = None,
    truncate: o.Truncate = False,
    device: o.Device = "cpu",
    dtype: o.Dtype = None,
    revision: o.Revision = None,
) -> None:
    """See what a transformer does with a text. Without a terminal, print an overview."""
    from explorer.cli.launch import has_terminal, launch

    spec = None if model is None else ModelSpec(model, revision, device, dtype)
    state = State(spec, given_text(text, file), view, layer, head, position, hint)
    if has_terminal(text_on_stdin=str(file) == "-"):
        raise typer.Exit(launch(state))
    if spec is None:
        raise ExplorerError("There is no terminal to ask for a model in. Name one: explorer openai-community/gpt2")
    _printer(spec).overview(state, truncate)


@printing.command("tree")
def tree(
    model: o.Model,
    stored: o.Stored = False,
    json: o.Json = False,
    dtype: o.Dtype = None,
    revision: o.Revision = None,
) -> None:
    """Print the modules with their shapes and parameter counts. Needs no weights."""
    _printer(ModelSpec(model, revision, dtype=dtype), json).tree(stored)


@printing.command("tokens")
def tokens(
    model: o.Model,
    text: o.Text = None,
    file: o.File = None,
    truncate: o.Truncate = False,
    json: o.Json = False,
    revision: o.Revision = None,
) -> None:
    """Print each step from the text to its ids. Needs no weights."""
    text = required_text(text, file)
    _printer(ModelSpec(model, revision), json).tokens(text, truncate)


@printing.command("attention")
def attention(
    model: o.Model,
    text: o.Text = None,
    layer: o.Layer = 0,
    head: o.Head = 0,
    position: o.Position = None,
    file: o.File = None,
    truncate: o.Truncate = False,
    json: o.Json = False,
    device: o.Device = "cpu",
    dtype: o.Dtype = None,
    revision: o.Revision = None,
) -> None:
    """Print one head's attention, and where one token looks."""
    text = required_text(text, file)
    _printer(ModelSpec(model, revision, device, dtype), json).attention(text, truncate, layer, head, position)


@printing.command("predict")
def predict(
    model: o.Model,
    text: o.Text = None,
    top: o.Top = 10,
    position: o.Position = None,
    file: o.File = None,
    truncate: o.Truncate = False,
    json: o.Json = False,
    device: o.Device = "cpu",
    dtype: o.Dtype = None,
    revision: o.Revision = None,
) -> None:
    """Print the likeliest next tokens, or the likeliest fillers of each mask."""
    text = required_text(text, file)
    _printer(ModelSpec(model, revision, device, dtype), json).predict(text, truncate, top, position)


def _printer(spec: ModelSpec, as_json: bool = False) -> "Printer":
    from explorer.cli.printing import Printer

    return Printer(spec, as_json)
