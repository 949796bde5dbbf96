"""The commands and their arguments. Each imports what it needs only when it runs."""

from typing import TYPE_CHECKING, Annotated

import typer

from explorer.cli import options as o
from explorer.cli.model_options import with_model_options
from explorer.cli.text_input import given_text, required_text
from explorer.errors import ExplorerError
from explorer.records.questions import ModelSpec
from explorer.records.state import State, ViewName

if TYPE_CHECKING:
    from explorer.cli.printing import Printer

BAD_INPUT = 2
_NO_MODEL = ModelSpec("")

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
@with_model_options
def app(
    spec: ModelSpec = _NO_MODEL,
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
) -> None:
    """See what a transformer does with a text. Without a terminal, print an overview."""
    from explorer.cli.launch import has_terminal, launch

    state = State(spec if spec.name else None, given_text(text, file), view, layer, head, position, hint, spec)
    if has_terminal(text_on_stdin=str(file) == "-"):
        raise typer.Exit(launch(state))
    if not spec.name:
        raise ExplorerError("There is no terminal to ask for a model in. Name one: explorer openai-community/gpt2")
    _printer(spec).overview(state, truncate)


@printing.command("tree")
@with_model_options
def tree(
    spec: ModelSpec,
    stored: o.Stored = False,
    json: o.Json = False,
) -> None:
    """Print the modules with their shapes and parameter counts. Needs no weights."""
    _printer(spec, json).tree(stored)


@printing.command("tokens")
@with_model_options
def tokens(
    spec: ModelSpec,
    text: o.Text = None,
    file: o.File = None,
    truncate: o.Truncate = False,
    json: o.Json = False,
) -> None:
    """Print each step from the text to its ids. Needs no weights."""
    text = required_text(text, file)
    _printer(spec, json).tokens(text, truncate)


@printing.command("attention")
@with_model_options
def attention(
    spec: ModelSpec,
    text: o.Text = None,
    layer: o.Layer = 0,
    head: o.Head = 0,
    position: o.Position = None,
    file: o.File = None,
    truncate: o.Truncate = False,
    json: o.Json = False,
) -> None:
    """Print one head's attention, and where one token looks."""
    text = required_text(text, file)
    _printer(spec, json).attention(text, truncate, layer, head, position)


@printing.command("predict")
@with_model_options
def predict(
    spec: ModelSpec,
    text: o.Text = None,
    top: o.Top = 10,
    position: o.Position = None,
    file: o.File = None,
    truncate: o.Truncate = False,
    json: o.Json = False,
) -> None:
    """Print the likeliest next tokens, or the likeliest fillers of each mask."""
    text = required_text(text, file)
    _printer(spec, json).predict(text, truncate, top, position)


def _printer(spec: ModelSpec, as_json: bool = False) -> "Printer":
    from explorer.cli.printing import Printer

    return Printer(spec, as_json)
