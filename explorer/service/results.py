"""What a result says about itself when it leaves the program: its notes, and the command that gives it."""

from contextlib import suppress

from explorer import registry
from explorer.errors import ExplorerError
from explorer.models.checkpoint.anchoring import portable
from explorer.records.command_line import check_alike, command_line, sampling_options
from explorer.records.inputs import ModelSpec
from explorer.records.options import File, changed_options, options_of
from explorer.records.questions import Question
from explorer.records.sites import Edit, names_of
from explorer.records.tokens import Encoding

# No shell takes an argument much longer, and no CSV reader a cell.
_LONGEST_COMMAND = 60_000


def command_for(question: Question, spec: ModelSpec) -> str | None:
    """The command that asks this, if there is one."""
    name = next((name for name, kind in registry.commands().items() if isinstance(question, kind)), None)
    if name is None or not question.has_command:
        return None
    changed, models = changed_options(question), [portable(spec)]
    options = {one.name: one.written(changed[one.name]) for one in options_of(type(question)) if one.name in changed}
    if any(isinstance(value, File) and value.path == "-" for value in options.values()):
        return None
    if sampling := getattr(question, "sampling", None):
        options |= sampling_options(sampling)
    with suppress(ExplorerError):
        if other := getattr(question, "other", None):
            check_alike(spec, other.spec)
            models.append(portable(other.spec))
        return unless_too_long(command_line([name], models, question.given, options))
    return None


def unless_too_long(command: str) -> str | None:
    return command if len(command) <= _LONGEST_COMMAND else None


def notes_about(encoding: Encoding, edits: tuple[Edit, ...]) -> tuple[str, ...]:
    """What the app shows beside the text, and so a result of its run must say itself."""
    notes = list(encoding.notes)
    if encoding.prompt.form == "text" and encoding.labels[-1].isspace() and not encoding.cut:
        notes.append("The text ends in whitespace, and the model reads that as its last token.")
    return (*notes, *notes_about_edits(edits))


def notes_about_edits(edits: tuple[Edit, ...]) -> tuple[str, ...]:
    return (f"These heads are switched off: {', '.join(names_of(edits))}.",) if edits else ()
