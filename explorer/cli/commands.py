"""The commands that print, each made from its question, and `serve`."""

from pathlib import Path
from typing import Any

from msgspec import structs

from explorer.cli import options as o
from explorer.cli.delivery import Delivery
from explorer.cli.shared_options import Command, made_by, maker_of, other_from, sampling_from, spec_from
from explorer.cli.text_input import TextOptions, text_from
from explorer.errors import ExplorerError
from explorer.models.checkpoint.catalogue import names_a_model
from explorer.records.inputs import ModelSpec, Other, RunId
from explorer.records.options import options_of
from explorer.records.questions import Question

_MOST_IDLE_MINUTES = 1_000_000


def command_from(kind: type[Question]) -> Command:
    """Its options are the question's, with those of a model, a text, sampling and a second model where it has them."""
    fields = {field.name: field for field in structs.fields(kind)}
    makers: dict[str, Any] = {"options": maker_of(options_of(kind)), "spec": spec_from}
    if "other" in fields:
        makers["other"] = other_from
    if kind.text != "none":
        makers |= {"texts": text_from, "many": _many_from}
    if "sampling" in fields:
        makers["sampling"] = sampling_from

    def command(json: o.Json = False, output: o.OutputFile = None, force: o.Force = False, **made: Any) -> None:
        spec, options, (each_line, repeated) = made["spec"], made["options"], made.get("many", (False, False))
        if "run" in fields:
            options["run"] = RunId(())  # until the text has been tokenized
        if "other" in fields:
            options["other"] = Other(spec.beside(made["other"]), may_download=True)
            _check_is_no_model(made["texts"].source)
        if "sampling" in fields and (made["sampling"].temperature or fields["sampling"].required):
            options["sampling"] = made["sampling"]
        question = kind(**options)
        question.check()
        _deliver(question, spec, made.get("texts"), repeated, Delivery(json, output, force, each_line))

    command.__doc__ = kind.__doc__
    return made_by(**makers)(command)


def _deliver(
    question: Question, spec: ModelSpec, texts: TextOptions | None, repeated: bool, delivery: Delivery
) -> None:
    instead = "--repeated" if repeated else question.in_place_of_text
    if instead and ((texts and texts.source is not None) or (repeated and question.in_place_of_text)):
        raise ExplorerError(f"{instead} takes the place of a text. Leave one of them out.")
    if texts and repeated:
        delivery.once(spec, lambda session: session.show(question, session.repeated(texts.given)))
    elif texts and instead:
        delivery.once(spec, lambda session: session.show(question, texts.given))
    elif texts and (texts.source is not None or question.text == "required"):
        delivery.for_texts(spec, texts, question)
    else:
        delivery.once(spec, lambda session: session.show(question), may_attach=question.needs != "files")


def _many_from(*, each_line: o.EachLine = False, repeated: o.Repeated = False) -> tuple[bool, bool]:
    return each_line, repeated


def _check_is_no_model(text: str | Path | None) -> None:
    if isinstance(text, str) and names_a_model(text):
        raise ExplorerError(
            f"{text!r} is a model, and compare takes two models and then a text. "
            "Compare two at a time, or give that as a text with --file."
        )


@made_by(spec=spec_from)
def serve(spec: ModelSpec, idle: o.Idle = None) -> None:
    """Hold a model until Ctrl+C. Meanwhile your apps and commands for it attach, instead of loading it."""
    if idle is not None and not 0 < idle <= _MOST_IDLE_MINUTES:
        raise ExplorerError(f"--idle is {idle:g}. Give minutes, above 0 and up to {_MOST_IDLE_MINUTES:,}.")
    from explorer.cli import serving

    serving.serve(spec, idle)
