"""Finds, reads and lists tours, and fits one to another model or text."""

import re
from pathlib import Path
from typing import Any, get_args

import msgspec
from msgspec import Struct, structs
from rich.segment import Segment

from explorer.app.guide import Guide, state_of
from explorer.app.keys import action_called
from explorer.app.options import app_command, app_options
from explorer.app.state import State
from explorer.app.tour import SHIPPED, Step, Tour
from explorer.cli.output import Output
from explorer.cli.settings_file import preferences
from explorer.cli.toml_file import TomlFile
from explorer.drawing import palette
from explorer.drawing.lines import Line, wrap
from explorer.drawing.text import visible
from explorer.errors import ExplorerError
from explorer.models.checkpoint.anchoring import as_path
from explorer.records.inputs import ModelSpec

FOLDER = Path(__file__).parent.parent / "tours"

_LONGEST_CAPTION = 600
# Only what stays within a view. A tour must not write a file, start a download or wait for typing.
_DOABLE = ("token(", "layer(", "head(", "move(", "switch", "in_view(", "all_heads")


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
        with file.about("step", at, *(["page"] if "page" in step.options else [])):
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
        dropped, is_replaced = set(), (step.model or tour.model) in others
        if is_replaced and "head" in step.options:  # another model's heads do other things
            dropped |= {"layer", "head"}
        if text and not (step.text or step.sample):
            dropped |= {"key", *(name for name, field in app_options().items() if field.option.is_token)}
            if not (step.do or step.keep_text):
                dropped.add("position")
        options = {name: value for name, value in step.options.items() if name not in dropped}
        return structs.replace(step, options=options, bos=step.bos and not is_replaced)  # another may have no BOS

    return _renamed(structs.replace(tour, text=text or tour.text, step=tuple(map(fit, tour.step))), others)


def print_list() -> None:
    lines: list[Line] = []
    for name in SHIPPED:
        tour = read_tour(name)
        lines.append([Segment(f"{name:11}", palette.CHOSEN), Segment(tour.title)])
        lines.append([Segment(f"{'':11}{len(tour.step)} steps · {', '.join(tour.models)}", palette.MUTED)])
    advice = "Start one with: explorer tour attention. Space is the next step, and every other key works as usual."
    output = Output(theme=preferences().theme)
    output.picture([*lines, [], *wrap(advice, output.width)])


def print_steps(guide: Guide) -> None:
    """For want of a terminal: each caption, with the command that opens its view."""
    output, state, lines = Output(), State(), list[Line]()
    for at, step in enumerate(guide.tour.step):
        state = guide.go(at, state)
        then = [
            *(["Start from the last step's text."] if step.keep_text else []),
            *(f"Then: {title}." for title in step.do),
        ]
        lines += wrap(f"{at + 1}. {' '.join(step.caption.split())}", output.width)
        lines += [[Segment(app_command(state))], *([[Segment(" ".join(then))]] if then else []), []]
    output.picture([[Segment(visible(guide.tour.title))], [], *lines])


def _renamed(tour: Tour, names: dict[str, str]) -> Tour:
    def renamed(name: str | None) -> str | None:
        return name and names.get(name, name)

    steps = (structs.replace(step, model=renamed(step.model), compare=renamed(step.compare)) for step in tour.step)
    return structs.replace(tour, model=renamed(tour.model), step=tuple(steps))


def _doable(name: str) -> str:
    if (action := action_called(name)).asks or not action.call.startswith(_DOABLE):
        raise ExplorerError(f"A tour can't do {action.title!r}. It can only move and switch things within a view.")
    return action.title


def _converted(file: TomlFile) -> Tour:
    """A step's own keys and the app's options are checked together, so that a mistake in either has its line."""
    own = [(field.name, field.type) for field in structs.fields(Step) if field.name != "options"]
    kinds = dict(own) | {name: field.type for name, field in app_options().items()}
    keys = [(name, kind) if name == "caption" else (name, kind, None) for name, kind in kinds.items()]
    step: Any = msgspec.defstruct("Step", keys, kw_only=True, rename="kebab", forbid_unknown_fields=True)
    try:
        tour = msgspec.convert(
            file.values, msgspec.defstruct("Tour", [("step", tuple[step, ...])], bases=(Tour,), kw_only=True)
        )
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at ")
        path = [int(part) if part.isdigit() else part for part in re.findall(r"[\w-]+", place)]
        path += re.findall(r"unknown field `(.*)`", problem)
        problem = problem.replace("Object missing", "Missing").replace("Object contains", "There is an")
        if "enum" in problem:
            choices = get_args(get_args(kinds[str(path[-1]).replace("-", "_")])[0])
            problem = f"{problem.partition('value ')[2]} isn't among {', '.join(choices)}"
        problem += f" for {path[-1]}" if problem.startswith("Expected") and path else ""
        raise file.mistake(tuple(path), f"{problem}.") from None
    assert isinstance(tour, Tour)
    return Tour(title=tour.title, model=tour.model, text=tour.text, step=tuple(map(_step_of, tour.step)))


def _step_of(keys: Struct) -> Step:
    given = {name: value for name, value in structs.asdict(keys).items() if value is not None}
    options = {name: field.parsed(given.pop(name)) for name, field in app_options().items() if name in given}
    return Step(**given, options=options)
