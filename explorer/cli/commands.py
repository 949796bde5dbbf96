"""The commands and their arguments. Each imports what it needs only when it runs."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec import structs

from explorer.cli import options as o
from explorer.cli.shared_options import made_by, other_from, other_spec, sampling_from, spec_from
from explorer.cli.text_input import prompt_from, read_text
from explorer.errors import MAX_CHARACTERS, ExplorerError, check_text, is_out_of_memory, message_of
from explorer.records.causes import check_method
from explorer.records.generation import check_new_tokens
from explorer.records.heads import scores_of
from explorer.records.questions import HeadId, ModelSpec, Other, Prompt, Sampling
from explorer.records.state import NEW_TOKENS, CausesOptions, State, ViewName
from explorer.redaction import crash_report
from explorer.tokenizing.cases import cases_in

if TYPE_CHECKING:
    from explorer.cli.printing import Printer

BAD_INPUT = 2
_MOST_IDLE_MINUTES = 1_000_000

_COMMANDS = (
    "Commands print a view instead: explorer tree, tokens, attention, heads, predict, score, generate, lens, causes "
    "or compare. explorer serve loads a model once for all of them. Each has its own --help."
)

printing = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
interactive = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def run(arguments: list[str]) -> int:
    """Anything that isn't a command's name is a model to open in the app."""
    names = {command.name for command in printing.registered_commands}
    program = printing if arguments and arguments[0] in names else interactive
    try:
        program(arguments, prog_name="explorer")
    except Exception as error:
        if not isinstance(error, ExplorerError) and not is_out_of_memory(error):
            print(crash_report(error), file=sys.stderr, flush=True)
            return 1
        from explorer.cli.output import Output

        Output().say(message_of(error))
        return BAD_INPUT
    except SystemExit as end:
        return int(end.code or 0)
    return 0


@interactive.command(epilog=_COMMANDS)
@made_by(spec=spec_from, given=prompt_from, sampling=sampling_from, optional_model=True)
def app(
    spec: ModelSpec,
    given: tuple[Prompt, bool],
    sampling: Sampling,
    view: Annotated[
        ViewName | None, typer.Option(help="The view to start in. By default the model, or the comparison.")
    ] = None,
    hint: Annotated[
        str, typer.Option(help="A line to show under the text, until it is edited.", show_default=False)
    ] = "",
    layer: o.Layer = None,
    head: o.Head = 0,
    position: o.Position = None,
    kind: o.Kind = None,
    compare: o.Compare = None,
    baseline: o.Baseline = None,
    truncate: o.Truncate = False,
) -> None:
    """See what a transformer does with a text. Without a terminal, print an overview."""
    from explorer.cli.launch import has_terminal, launch

    # Which text Predict and Lens read isn't known until the model is. Each view takes the position that is its own.
    in_decoder = kind in ("decoder", "cross")
    positions = (
        None if in_decoder else position,
        position if in_decoder or view in ("predict", "lens", "causes") else None,
    )
    model = spec if spec.name else None
    state = State(
        model,
        structs.replace(given[0], baseline=baseline and check_text(baseline)),
        not given[1],
        view or ("compare" if compare else "model"),
        layer or 0,
        head,
        positions[0],
        hint,
        spec,
        kind,
        positions[1],
        sampling=sampling,
        causes=CausesOptions("patching" if baseline else "direct"),
        compared=Other(other_spec(spec, compare)) if compare else None,
    )
    if has_terminal(text_given=given[1]):
        raise typer.Exit(launch(state))
    if not spec.name:
        raise ExplorerError("There is no terminal to ask for a model in. Name one: explorer openai-community/gpt2")
    if state.compared:
        _printer(spec).compare(state.compared.spec, given[0] if given[1] else None, truncate, position, 10)
    else:
        _printer(spec).overview(state, truncate)


@printing.command("tree")
@made_by(spec=spec_from)
def tree(
    spec: ModelSpec,
    stored: o.Stored = False,
    json: o.Json = False,
) -> None:
    """Print the modules with their shapes and parameter counts. Needs no weights."""
    _printer(spec, json, may_attach=not stored).tree(stored)


@printing.command("tokens")
@made_by(spec=spec_from, given=prompt_from)
def tokens(
    spec: ModelSpec,
    given: tuple[Prompt, bool],
    position: o.Position = None,
    embedding: o.WithEmbedding = False,
    truncate: o.Truncate = False,
    json: o.Json = False,
) -> None:
    """Print each step from the text to its ids. Needs no weights."""
    prompt = _required(*given)
    _printer(spec, json).tokens(prompt, truncate, position, embedding)


@printing.command("attention")
@made_by(spec=spec_from, given=prompt_from)
def attention(
    spec: ModelSpec,
    given: tuple[Prompt, bool],
    layer: o.Layer = None,
    head: o.Head = 0,
    position: o.Position = None,
    key: o.Key = None,
    kind: o.Kind = None,
    words: o.Words = False,
    mean: o.Mean = False,
    arithmetic: o.Arithmetic = False,
    truncate: o.Truncate = False,
    json: o.Json = False,
) -> None:
    """Print one head's attention, and where one token looks. With --key alone, what looks at that token."""
    prompt = _required(*given)
    if arithmetic and (words or mean):
        raise ExplorerError("The arithmetic is of one token in one head, so it can't go with --words or --mean.")
    printer, chosen = _printer(spec, json), HeadId(0, None if mean else head, kind, words)
    (printer.arithmetic if arithmetic else printer.attention)(prompt, truncate, layer, chosen, position, key)


@printing.command("heads")
@made_by(spec=spec_from, given=prompt_from)
def heads(
    spec: ModelSpec,
    given: tuple[Prompt, bool],
    sort: o.Sort = None,
    position: o.Position = None,
    key: o.Key = None,
    kind: o.Kind = None,
    repeated: o.Repeated = False,
    grid: o.Grid = False,
    truncate: o.Truncate = False,
    json: o.Json = False,
) -> None:
    """Print every head's scores. With --key, also each head's attention from one token to that one."""
    if repeated and given[1]:
        raise ExplorerError("--repeated takes the place of a text. Leave one of them out.")
    if key is None and (sort == "link" or position is not None):
        raise ExplorerError("A link goes from --position to --key. Give --key too.")
    if grid and (sort or key is not None):
        raise ExplorerError("The grid has no scores, so it can't go with --sort or --key.")
    if sort and sort not in scores_of(kind, linked=True):
        raise ExplorerError(f"Cross attention is between two texts, so it has no {sort} to sort by.")
    prompt = None if repeated else _required(*given)
    if grid and not json:
        _printer(spec).grid(prompt, truncate, kind)
    else:
        _printer(spec, json).heads(prompt, truncate, kind, sort, position, key)


@printing.command("predict")
@made_by(spec=spec_from, given=prompt_from, sampling=sampling_from)
def predict(
    spec: ModelSpec,
    given: tuple[Prompt, bool],
    sampling: Sampling,
    top: o.Top = 10,
    position: o.Position = None,
    track: o.Track = None,
    truncate: o.Truncate = False,
    json: o.Json = False,
) -> None:
    """Print what the model's head outputs: next tokens, each mask's fillers, labels or answers."""
    prompt = _required(*given)
    _printer(spec, json).predict(prompt, truncate, top, position, track or [], sampling)


@printing.command("score")
@made_by(spec=spec_from, given=prompt_from)
def score(
    spec: ModelSpec,
    given: tuple[Prompt, bool],
    ending: o.Ending = None,
    track: o.Track = None,
    truncate: o.Truncate = False,
    json: o.Json = False,
) -> None:
    """Print each token's surprisal, with the loss and the perplexity. With --ending, rank continuations."""
    prompt = _required(*given)
    if ending and track:
        raise ExplorerError("--track follows a token along the text, so it can't go with --ending.")
    if ending:
        _printer(spec, json).endings(prompt, truncate, ending)
    else:
        _printer(spec, json).score(prompt, truncate, track or [])


@printing.command("generate")
@made_by(spec=spec_from, given=prompt_from, sampling=sampling_from)
def generate(
    spec: ModelSpec,
    given: tuple[Prompt, bool],
    sampling: Sampling,
    max_new_tokens: o.MaxNewTokens = NEW_TOKENS,
    top: o.Top = 10,
    truncate: o.Truncate = False,
    json: o.Json = False,
) -> None:
    """Print what the model writes, why it ended, and the settings in force."""
    prompt, count = _required(*given), check_new_tokens(max_new_tokens)
    _printer(spec, json).generate(prompt, truncate, sampling, count, top)


@printing.command("lens")
@made_by(spec=spec_from, given=prompt_from)
def lens(
    spec: ModelSpec,
    given: tuple[Prompt, bool],
    top: o.Top = 10,
    position: o.Position = None,
    track: o.Track = None,
    truncate: o.Truncate = False,
    json: o.Json = False,
) -> None:
    """Print what each layer would answer."""
    prompt = _required(*given)
    _printer(spec, json).lens(prompt, truncate, top, position, track or [])


@printing.command("causes")
@made_by(spec=spec_from, given=prompt_from)
def causes(
    spec: ModelSpec,
    given: tuple[Prompt, bool],
    method: o.Method = "direct",
    target: o.Target = None,
    versus: o.Versus = None,
    baseline: o.Baseline = None,
    parts: o.Parts = None,
    prompts: o.Prompts = None,
    position: o.Position = None,
    truncate: o.Truncate = False,
    json: o.Json = False,
) -> None:
    """Print what each head, MLP or token does to a logit."""
    check_method(method, baseline is not None or (prompts is not None and method == "patching"), parts)
    if prompts is None:
        prompt = _required(*given)
        _printer(spec, json).causes(prompt, truncate, method, target, versus, baseline, position, parts)
        return
    if given[1]:
        raise ExplorerError("--prompts takes the place of a text. Leave one of them out.")
    if len(content := read_text(prompts)) > MAX_CHARACTERS:
        raise ExplorerError(f"{prompts} has more than {MAX_CHARACTERS:,} characters, which is the limit. Shorten it.")
    cases, notes = cases_in(content, str(prompts), {"target": target, "versus": versus, "baseline": baseline})
    _printer(spec, json).causes_over(cases, notes, method, parts, given[0], position, truncate)


@printing.command("compare")
@made_by(spec=spec_from, other=other_from, given=prompt_from)
def compare(
    spec: ModelSpec,
    other: str,
    given: tuple[Prompt, bool],
    top: o.Top = 10,
    position: o.Position = None,
    truncate: o.Truncate = False,
    json: o.Json = False,
) -> None:
    """Print two models' parameters, configs and changed weights. With a text, also what each makes of it."""
    prompt = _required(*given) if given[1] else None
    _printer(spec, json).compare(other_spec(spec, other), prompt, truncate, position, top)


@printing.command("serve")
@made_by(spec=spec_from)
def serve(spec: ModelSpec, idle: o.Idle = None) -> None:
    """Hold a model until Ctrl+C. Meanwhile your apps and commands for it attach, instead of loading it."""
    if idle is not None and not 0 < idle <= _MOST_IDLE_MINUTES:
        raise ExplorerError(f"--idle is {idle:g}. Give minutes, above 0 and up to {_MOST_IDLE_MINUTES:,}.")
    from explorer.cli import serving

    serving.serve(spec, idle)


def _required(prompt: Prompt, was_given: bool) -> Prompt:
    if not was_given:
        raise ExplorerError("There is no text. Give it after the model, in quotes, or use --file, --messages or --ids.")
    check_text(prompt.text)
    return prompt


def _printer(spec: ModelSpec, as_json: bool = False, may_attach: bool = True) -> "Printer":
    from explorer.cli.orders import printer_for

    return printer_for(spec, as_json, may_attach)
