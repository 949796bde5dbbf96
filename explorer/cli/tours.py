"""Finds, reads and lists tours, and fits one to another model or text."""

import re
from pathlib import Path
from typing import get_args

import msgspec
from msgspec import structs
from rich.segment import Segment

from explorer.app.guide import Guide, state_of
from explorer.app.keys import action_called
from explorer.cli.output import Output
from explorer.cli.settings_file import preferences
from explorer.cli.streams import own_streams
from explorer.cli.toml_file import TomlFile
from explorer.drawing import palette
from explorer.drawing.lines import Line, wrap
from explorer.drawing.text import visible
from explorer.errors import ExplorerError
from explorer.models.checkpoint.anchoring import as_path
from explorer.records.command_line import command_line
from explorer.records.inputs import Method, MetricName, ModelSpec, Parts
from explorer.records.saved_view import Order
from explorer.records.sites import Kind
from explorer.records.state import State, ViewName
from explorer.records.tasks import Task
from explorer.records.tour import Step, Tour

FOLDER = Path(__file__).parent.parent / "tours"
SHIPPED = ("attention", "bert", "gpt", "albert", "electra", "reformer")

_CHOICES = {
    "view": ViewName,
    "kind": Kind,
    "method": Method,
    "metric": MetricName,
    "parts": Parts,
    "sort": Order,
    "task": Task,
}
_LONGEST_CAPTION = 600
# Only what stays within a view. A tour must not write a file, start a download or wait for typing.
_DOABLE = ("token(", "layer(", "head(", "move(", "select", "switch", "in_view(", "turn_to(", "seek_fault", "all_heads")


def read_tour(name: str) -> Tour:
    if name not in SHIPPED and not as_path(name):
        raise ExplorerError(f"There is no tour {name!r}. Choose {', '.join(SHIPPED)}, or give a TOML file's path.")
    path = FOLDER / f"{name}.toml" if name in SHIPPED else Path(name).expanduser()
    file = TomlFile(path)
    tour = _converted(file)
    if not tour.step:
        raise file.mistake(("step",), "A tour needs at least one [[step]].")
    steps = []
    for at, step in enumerate(tour.step):
        with file.about("step", at, "caption"):
            if len(step.caption) > _LONGEST_CAPTION:
                raise ExplorerError(f"A caption has at most {_LONGEST_CAPTION} characters. Make it two steps.")
        with file.about("step", at, "do"):
            steps.append(structs.replace(step, do=tuple(map(_doable, step.do))))
        with file.about("step", at, *["page"] * bool(step.page)):
            state_of(step, tour, ModelSpec(""), State())
    tour = structs.replace(tour, step=tuple(steps))
    # A folder beside the file is meant wherever the tour is run from.
    beside = {
        model: str(found) for model in tour.models if name not in SHIPPED and (found := as_path(model, path.parent))
    }
    return _renamed(tour, beside)


def fitted(tour: Tour, models: list[str], text: str | None) -> Tour:
    """The models take the place of the tour's own, in the order in which it names those."""
    if len(models) > len(tour.models):
        raise ExplorerError(f"That is more models than this tour has: {', '.join(tour.models)}.")
    others = {own: other for own, other in zip(tour.models, models, strict=False) if own != other}

    def fit(step: Step) -> Step:
        if (step.model or tour.model) in others and step.head is not None:  # another model's heads do other things
            step = structs.replace(step, layer=None, head=None)
        if (step.model or tour.model) in others:  # it may have none
            step = structs.replace(step, bos=False)
        if text and not (step.text or step.sample):
            step = structs.replace(
                step,
                position=step.position if step.do or step.keep_text else None,
                key=None,
                target=None,
                versus=None,
                track=(),
            )
        return step

    return _renamed(structs.replace(tour, text=text or tour.text, step=tuple(map(fit, tour.step))), others)


def print_list() -> None:
    lines: list[Line] = []
    for name in SHIPPED:
        tour = read_tour(name)
        lines.append([Segment(f"{name:11}", palette.CHOSEN), Segment(tour.title)])
        lines.append([Segment(f"{'':11}{len(tour.step)} steps · {', '.join(tour.models)}", palette.MUTED)])
    advice = "Start one with: explorer tour attention. Space is the next step, and every other key works as usual."
    output = Output(streams=own_streams(preferences().theme))
    output.picture([*lines, [], *wrap(advice, output.width)])


def print_steps(guide: Guide) -> None:
    """For want of a terminal: each caption, with the command that opens its view."""
    output, state, lines = Output(), State(), list[Line]()
    for at, step in enumerate(guide.tour.step):
        state = guide.go(at, state)
        then = [*["Start from the last step's text."] * step.keep_text, *(f"Then: {title}." for title in step.do)]
        lines += wrap(f"{at + 1}. {' '.join(step.caption.split())}", output.width)
        lines += [[Segment(command_line(state))], *[[Segment(" ".join(then))]] * bool(then), []]
    output.picture([[Segment(visible(guide.tour.title))], [], *lines])


def _renamed(tour: Tour, names: dict[str, str]) -> Tour:
    def renamed(name: str | None) -> str | None:
        return name and names.get(name, name)

    steps = (structs.replace(step, model=renamed(step.model), compare=renamed(step.compare)) for step in tour.step)
    return structs.replace(tour, model=renamed(tour.model), step=tuple(steps))


def _doable(name: str) -> str:
    if not (action := action_called(name)).call.startswith(_DOABLE):
        raise ExplorerError(f"A tour can't do {action.title!r}. It can only move and switch things within a view.")
    return action.title


def _converted(file: TomlFile) -> Tour:
    try:
        return msgspec.convert(file.values, Tour)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at ")
        path = [int(part) if part.isdigit() else part for part in re.findall(r"[\w-]+", place)]
        path += re.findall(r"unknown field `(.*)`", problem)
        problem = problem.replace("Object missing", "Missing").replace("Object contains", "There is an")
        if "enum" in problem and path[-1] in _CHOICES:
            problem = f"{problem.partition('value ')[2]} isn't among {', '.join(get_args(_CHOICES[path[-1]]))}"
        problem += f" for {path[-1]}" if problem.startswith("Expected") and path else ""
        raise file.mistake(tuple(path), f"{problem}.") from None
