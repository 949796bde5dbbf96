"""The commands that print, and `serve`."""

from typing import TYPE_CHECKING

from explorer.analyses.causes.cases import cases_in
from explorer.analyses.causes.results import Aim, methods_to_try
from explorer.cli import options as o
from explorer.cli.delivery import Delivery
from explorer.cli.shared_options import delivery_from, made_by, other_from, sampling_from, spec_from
from explorer.cli.text_input import Given, read_text, text_from
from explorer.errors import MAX_CHARACTERS, ExplorerError
from explorer.models.checkpoint.catalogue import names_a_model
from explorer.records.generation import check_new_tokens
from explorer.records.heads import scores_of
from explorer.records.inputs import Choice, HeadId, ModelSpec, Prompt, Sampling, choice_of
from explorer.records.state import NEW_TOKENS

if TYPE_CHECKING:
    from explorer.cli.printing import Printer

_MOST_IDLE_MINUTES = 1_000_000


@made_by(spec=spec_from)
def tree(
    spec: ModelSpec,
    stored: o.Stored = False,
    json: o.Json = False,
    output: o.OutputFile = None,
    force: o.Force = False,
) -> None:
    """Print the modules with their shapes and parameter counts. Needs no weights."""
    Delivery(json, output, force).once(spec, lambda printer: printer.tree(stored), may_attach=not stored)


@made_by(spec=spec_from, given=text_from, delivery=delivery_from)
def tokens(
    spec: ModelSpec,
    given: Given,
    delivery: Delivery,
    position: o.Position = None,
    embedding: o.WithEmbedding = False,
    truncate: o.Truncate = False,
) -> None:
    """Print each step from the text to its ids. Needs no weights."""
    delivery.for_texts(
        spec, given, lambda printer, prompt: printer.tokens(prompt, truncate, position, embedding), embedding
    )


@made_by(spec=spec_from, given=text_from, delivery=delivery_from)
def attention(
    spec: ModelSpec,
    given: Given,
    delivery: Delivery,
    layer: o.Layer = None,
    head: o.Head = None,
    position: o.Position = None,
    key: o.Key = None,
    kind: o.Kind = None,
    words: o.Words = False,
    mean: o.Mean = False,
    arithmetic: o.Arithmetic = False,
    truncate: o.Truncate = False,
) -> None:
    """Print one head's attention, and where one token looks. With --key alone, what looks at that token."""
    if arithmetic and (words or mean):
        raise ExplorerError("The arithmetic is of one token in one head, so it can't go with --words or --mean.")
    if mean and head is not None:
        raise ExplorerError("--mean is of all the layer's heads, so it can't go with --head.")
    chosen = HeadId(0, None if mean else head or 0, kind, words)

    def work(printer: "Printer", prompt: Prompt) -> None:
        (printer.arithmetic if arithmetic else printer.attention)(prompt, truncate, layer, chosen, position, key)

    delivery.for_texts(spec, given, work)


@made_by(spec=spec_from, given=text_from, delivery=delivery_from)
def heads(
    spec: ModelSpec,
    given: Given,
    delivery: Delivery,
    sort: o.Sort = None,
    position: o.Position = None,
    key: o.Key = None,
    kind: o.Kind = None,
    repeated: o.Repeated = False,
    grid: o.Grid = False,
    truncate: o.Truncate = False,
) -> None:
    """Print every head's scores. With --key, also each head's attention from one token to that one."""
    if repeated and given.source is not None:
        raise ExplorerError("--repeated takes the place of a text. Leave one of them out.")
    if key is None and (sort == "link" or position is not None):
        raise ExplorerError("A link goes from --position to --key. Give --key too.")
    if grid and (sort or key is not None):
        raise ExplorerError("The grid has no scores, so it can't go with --sort or --key.")
    if sort and sort not in scores_of(kind, linked=True):
        raise ExplorerError(f"Cross attention is between two texts, so it has no {sort} to sort by.")

    def work(printer: "Printer", prompt: Prompt = given.options) -> None:
        if grid and delivery.format in (None, "svg"):
            printer.grid(prompt, truncate, kind)
        else:
            printer.heads(prompt, truncate, kind, sort, position, key)

    if repeated:
        delivery.once(spec, work)
    else:
        delivery.for_texts(spec, given, work)


@made_by(spec=spec_from, given=text_from, delivery=delivery_from, sampling=sampling_from)
def predict(
    spec: ModelSpec,
    given: Given,
    delivery: Delivery,
    sampling: Sampling,
    top: o.Top = 10,
    position: o.Position = None,
    track: o.Track = None,
    truncate: o.Truncate = False,
) -> None:
    """Print what the model's head outputs: next tokens, each mask's fillers, labels or answers."""
    delivery.for_texts(
        spec, given, lambda printer, prompt: printer.predict(prompt, truncate, top, position, _choices(track), sampling)
    )


@made_by(spec=spec_from, given=text_from, delivery=delivery_from)
def score(
    spec: ModelSpec,
    given: Given,
    delivery: Delivery,
    ending: o.Ending = None,
    track: o.Track = None,
    truncate: o.Truncate = False,
) -> None:
    """Print each token's surprisal, with the loss and the perplexity. With --ending, rank continuations."""
    if ending and track:
        raise ExplorerError("--track follows a token along the text, so it can't go with --ending.")
    if ending:
        delivery.for_texts(spec, given, lambda printer, prompt: printer.endings(prompt, truncate, ending))
    else:
        delivery.for_texts(spec, given, lambda printer, prompt: printer.score(prompt, truncate, _choices(track)))


@made_by(spec=spec_from, given=text_from, delivery=delivery_from, sampling=sampling_from)
def generate(
    spec: ModelSpec,
    given: Given,
    delivery: Delivery,
    sampling: Sampling,
    max_new_tokens: o.MaxNewTokens = NEW_TOKENS,
    top: o.Top = 10,
    truncate: o.Truncate = False,
) -> None:
    """Print what the model writes, why it ended, and the settings in force."""
    count = check_new_tokens(max_new_tokens)
    delivery.for_texts(spec, given, lambda printer, prompt: printer.generate(prompt, truncate, sampling, count, top))


@made_by(spec=spec_from, given=text_from, delivery=delivery_from)
def lens(
    spec: ModelSpec,
    given: Given,
    delivery: Delivery,
    top: o.Top = 10,
    position: o.Position = None,
    track: o.Track = None,
    truncate: o.Truncate = False,
) -> None:
    """Print what each layer would answer."""
    delivery.for_texts(
        spec, given, lambda printer, prompt: printer.lens(prompt, truncate, top, position, _choices(track))
    )


@made_by(spec=spec_from, given=text_from, delivery=delivery_from)
def causes(
    spec: ModelSpec,
    given: Given,
    delivery: Delivery,
    method: o.Method = None,
    metric: o.Metric = None,
    target: o.Target = None,
    versus: o.Versus = None,
    baseline: o.Baseline = None,
    parts: o.Parts = None,
    prompts: o.Prompts = None,
    position: o.Position = None,
    truncate: o.Truncate = False,
) -> None:
    """Print what each head, MLP or token does to an answer."""
    if method is None and (parts or baseline is not None):
        method = "patching"
    in_file = prompts is not None and method == "patching"
    methods_to_try(method, metric, baseline is not None or in_file, parts)
    aim = Aim(position, target and choice_of(target), versus and choice_of(versus), metric)
    if prompts is None:
        delivery.for_texts(
            spec, given, lambda printer, prompt: printer.causes(prompt, truncate, method, aim, baseline, parts)
        )
        return
    if given.source is not None:
        raise ExplorerError("--prompts takes the place of a text. Leave one of them out.")
    if len(content := read_text(prompts)) > MAX_CHARACTERS:
        raise ExplorerError(f"{prompts} has more than {MAX_CHARACTERS:,} characters, which is the limit. Shorten it.")
    cases, notes = cases_in(content, str(prompts), {"target": target, "versus": versus, "baseline": baseline})
    delivery.once(spec, lambda printer: printer.causes_over(cases, notes, method, aim, parts, given.options, truncate))


@made_by(spec=spec_from, other=other_from, given=text_from, delivery=delivery_from)
def compare(
    spec: ModelSpec,
    other: str,
    given: Given,
    delivery: Delivery,
    top: o.Top = 10,
    position: o.Position = None,
    truncate: o.Truncate = False,
) -> None:
    """Print two models' parameters, configs and changed weights. With a text, also what each makes of it."""

    def work(printer: "Printer", prompt: Prompt | None = None) -> None:
        printer.compare(spec.beside(other), prompt, truncate, position, top)

    if isinstance(given.source, str) and names_a_model(given.source):
        raise ExplorerError(
            f"{given.source!r} is a model, and compare takes two models and then a text. "
            "Compare two at a time, or give that as a text with --file."
        )
    if given.source is None:
        delivery.once(spec, work)
    else:
        delivery.for_texts(spec, given, work, needs_weights=False)


@made_by(spec=spec_from)
def serve(spec: ModelSpec, idle: o.Idle = None) -> None:
    """Hold a model until Ctrl+C. Meanwhile your apps and commands for it attach, instead of loading it."""
    if idle is not None and not 0 < idle <= _MOST_IDLE_MINUTES:
        raise ExplorerError(f"--idle is {idle:g}. Give minutes, above 0 and up to {_MOST_IDLE_MINUTES:,}.")
    from explorer.cli import serving

    serving.serve(spec, idle)


def _choices(given: list[str] | None) -> list[Choice]:
    return list(map(choice_of, given or ()))
