"""Effects as a signed map or on the text, and as ranked bars."""

from collections.abc import Callable
from functools import lru_cache

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from explorer.analyses.causes.question import AskCauses
from explorer.analyses.causes.results import Causes, Effect, Part
from explorer.drawing import palette, text
from explorer.drawing.bars import AXIS_HEIGHT, signed_chart
from explorer.drawing.candidates import name_of
from explorer.drawing.canvas import Canvas, picture
from explorer.drawing.lines import (
    FRAME_HEIGHT,
    FRAME_WIDTH,
    Line,
    aired,
    clip,
    frame,
    heading,
    left,
    note_lines,
    page_start,
    right,
    wrap,
)
from explorer.drawing.signed import ABOUT, Cell, largest, signed_grid, signed_legend, signed_shade
from explorer.drawing.strip import flow_of
from explorer.records.positions import Side
from explorer.records.prediction import Candidate

_KINDS = {None: "", "encoder": "enc ", "decoder": "dec ", "cross": "cross "}
_METRICS = {
    "logprob": "log probability",
    "prob": "probability",
    "centred": "centred logit",
    "logit": "logit",
    "kl": "KL divergence from the text's own distribution",
}
_PRINTED_BARS = 15
_SHORTEST_BARS = 12


def only(record: Causes, residual: bool) -> list[Effect]:
    return [effect for effect in record.effects if (effect.part == "residual") == residual]


@lru_cache(maxsize=2)
def ranked(record: Causes, residual: bool) -> list[Effect]:
    """Largest first, of either sign. Whole streams would only fill the top."""
    done = (e for e in only(record, residual) if e.value is not None and not e.is_whole_stream)
    return sorted(done, key=lambda effect: -abs(effect.value or 0))


def part_name(record: Causes, part: Part) -> str:
    kind = _KINDS[part.kind]
    if part.part in ("head", "mlp"):
        return f"{kind}{part.layer}.{part.head}" if part.part == "head" else f"{kind}MLP {part.layer}"
    if part.part in ("embedding", "bias"):
        return "embedding" if part.part == "embedding" else "biases"
    labels = record.decoder_labels if part.kind == "decoder" and record.decoder_labels else record.labels
    if part.position is None:
        token = "all"
    elif record.prompts > 1 and labels[part.position] == "…":  # the prompts differ there
        token = f"token {part.position}"
    else:
        token = f"{clip(text.token(labels[part.position]), 14)} {part.position}"
    return token if part.part == "token" else f"{kind}{part.layer} at {token}"


def causes_panel(
    record: Causes,
    residual: bool,
    width: int,
    height: int | None,
    colours: str | None,
    cursor: Part | None = None,
    title: Line | None = None,
) -> list[Line]:
    inner, effects = width - FRAME_WIDTH, only(record, residual)
    above = [
        *(note_lines(record.notes, inner, height) if height else []),
        *_aim(record, inner),
        *wrap(_meaning(record), inner, palette.MUTED),
    ]
    room = height and max(height - FRAME_HEIGHT - len(above), 1)
    # The first MLP's effect can be twenty times any head's, and on its scale no head would seem to matter.
    heads = [effect for effect in effects if effect.part == "head" and effect.value]
    top = largest([effect.value for effect in heads or effects if effect.part not in ("embedding", "bias")])
    if record.method == "saliency":
        at = (cursor.position or 0) if cursor else None
        flow = flow_of(_side(record), inner)
        body = flow.page(
            range(0) if at is None else range(at, at + 1),
            room,
            lambda x: signed_shade(effects[x].value or 0, top, colours),
        )
        body = aired(body, room) if room else body
    else:
        rows, columns, cells = _layout(record, residual)
        values = {cells[effect.place]: effect.value for effect in effects if effect.place in cells}
        body = signed_grid(
            rows,
            columns,
            values,
            top,
            inner,
            room,
            colours,
            cells.get(cursor) if cursor else None,
            narrowest=6 if residual else 2,
            estimated={cells[effect.place] for effect in effects if effect.is_estimate},
        )
    footer = signed_legend(top, colours)
    if footer and any(effect.part == "mlp" and abs(effect.value or 0) > top for effect in effects):
        footer.append(Segment(", MLPs beyond", palette.MUTED))
    if chosen := next((effect for effect in effects if effect.place == cursor), None):
        figure = "…" if chosen.value is None else ", ".join([_value(chosen), *_outcome(record, chosen)])
        footer = [Segment(f"{part_name(record, chosen)}: {figure}  ", palette.CHOSEN), *footer]
    if record.is_partial:
        done = sum(effect.is_exact for effect in effects)
        footer += [Segment(f"  {done:,} of {len(effects):,} done", palette.WARNING)]
    method = f"{record.method}, estimated" if record.is_estimate else record.method
    title = title or heading(method, "the residual stream" if residual else "")
    return frame([*above, *body], width, height, title, footer)


@lru_cache(maxsize=1)
def _side(record: Causes) -> Side:
    return Side(record.labels, [])


def _aim(record: Causes, width: int) -> list[Line]:
    def named(candidate: Candidate) -> str:
        return f"{clip(name_of(candidate, record.task), 24)} (id {candidate.id}, rank {candidate.rank:,})"

    lead = "" if record.target else f"The mean over {text.counted(record.prompts, 'prompt')}: "
    metric = _METRICS[record.metric_name]
    if record.target:
        metric += f" of {named(record.target)}" + (f" − {named(record.versus)}" if record.versus else "")
    elif record.is_difference:
        metric += " difference"
    stated = _METRICS["kl"] if record.metric_name == "kl" else f"{metric} = {_figure(record.metric)}"
    if record.probability is not None and (record.metric_name != "prob" or record.is_difference):
        target = clip(name_of(record.target, record.task), 24) if record.target else "target"
        whose = f"p({target})" if record.is_difference or record.metric_name == "kl" else "p"
        stated += f", {whose} = {text.fraction(record.probability)}"
    return wrap(lead + stated, width, palette.STRONG)


def _figure(value: float) -> str:
    """A confident answer's log probability isn't zero."""
    return f"{value:.1e}" if 0 < abs(value) < 0.0005 else f"{value:.3f}"


def _value(effect: Effect) -> str:
    return _marked(effect, text.signed(effect.value or 0))


def _marked(effect: Effect, figure: str) -> str:
    return ABOUT + figure if effect.is_estimate else figure


def _meaning(record: Causes) -> str:
    if record.method == "direct":
        others = {effect.part: effect.value or 0 for effect in record.effects}
        total = sum(effect.value or 0 for effect in record.effects)
        embedding, bias = text.signed(others["embedding"]), text.signed(others["bias"])
        return f"With the embedding {embedding} and biases {bias}, the parts add up to {total:.3f}"
    if record.method == "patching":
        chance = "" if record.baseline_probability is None else f", p = {text.fraction(record.baseline_probability)}"
        return f"Each part of this run, put into the baseline's ({_figure(record.baseline_metric or 0)}{chance})"
    return "The change when each part is zeroed" if record.method == "ablation" else "Gradient × input, for each token"


def _outcome(record: Causes, effect: Effect) -> list[str]:
    """What there is to say of an effect besides its value."""
    facts = [] if effect.recovered is None else [_marked(effect, f"{effect.recovered:z.0%} recovered")]
    if effect.probability is not None:
        facts.append(f"p = {text.fraction(effect.probability)}")
    if effect.count < record.prompts:
        facts.append(text.counted(effect.count, "prompt"))
    return facts


@lru_cache(maxsize=2)
def _layout(record: Causes, residual: bool) -> tuple[list[str], list[str], dict[Part, Cell]]:
    """The names of the rows and of the columns, and each part's cell."""
    parts = [effect.place for effect in only(record, residual) if effect.layer is not None]
    order = list(_KINDS)
    layers = sorted({(part.kind, part.layer) for part in parts}, key=lambda row: (order.index(row[0]), row[1]))
    indices = {part: part.position if residual else part.head for part in parts}
    last = 1 + max((index for index in indices.values() if index is not None), default=-1)
    # An encoder's and a decoder's tokens share the columns, so there they go by number.
    names = (
        [text.token(label) for label in record.labels]
        if residual and not record.decoder_labels
        else map(str, range(last))
    )
    rows = {row: y for y, row in enumerate(layers)}
    cells = {part: (rows[part.kind, part.layer], last if index is None else index) for part, index in indices.items()}
    return (
        [f"{_KINDS[kind]}{layer:>2}" for kind, layer in layers] or [""],
        [*names, "all" if residual else "MLP"],
        cells,
    )


def neighbour(record: Causes, residual: bool, part: Part, down: int, across: int) -> Part | None:
    """The nearest part in that direction on the map, or at its edge this one. None for a part that isn't on it."""
    cells = _layout(record, residual)[2]
    if part not in cells:
        return None
    y, x = cells[part]
    ahead = [
        other
        for other, (row, column) in cells.items()
        if (row - y) * down > 0 or (row == y and (column - x) * across > 0)
    ]
    return min(ahead, key=lambda other: (abs(cells[other][0] - y), abs(cells[other][1] - x)), default=part)


def ranking_panel(
    record: Causes, residual: bool, width: int, height: int | None, cursor: Part | None = None, follows: bool = False
) -> list[Line]:
    effects, inner = ranked(record, residual), width - FRAME_WIDTH
    size = _PRINTED_BARS if height is None else max(height - FRAME_HEIGHT - AXIS_HEIGHT - 1, 1)
    rank = next((at for at, effect in enumerate(effects) if follows and effect.place == cursor), 0)
    shown = effects[(start := page_start(rank, size, len(effects))) : start + size]
    names = [part_name(record, effect) for effect in shown]
    name_width = min(max([9, *map(cell_len, names)]), inner // 2)
    columns = _columns(record, effects, shown)
    while len(columns) > 1 and name_width + sum(len(column[0]) for column in columns) > inner - _SHORTEST_BARS:
        columns.pop()
    titles, *figures = ("".join(cells) for cells in zip(*columns, strict=True))
    rows = [
        [Segment(f"{left(name, name_width)}{row} ", palette.CHOSEN if effect.place == cursor else palette.PLAIN)]
        for effect, name, row in zip(shown, names, figures, strict=True)
    ]
    values = [effect.value or 0 for effect in effects]
    ends, styles = (min([0, *values]), max([0, *values])), list(map(_bar_style, shown))
    chart = signed_chart(rows, values[start : start + size], ends, inner, styles=styles)
    footer = [Segment(f"{ABOUT} is an estimate, and can be far off", palette.WARNING)] if record.has_estimates else []
    if record.prompts > 1:
        footer.append(Segment(f"{' · ' if footer else ''}sd is the standard deviation over the prompts", palette.MUTED))
    return frame(
        [[Segment(" " * name_width + titles, palette.MUTED)], *chart],
        width,
        height,
        heading("largest effects", f"{start + 1}–{start + len(shown)} of {len(effects):,}"),
        footer,
    )


def _bar_style(effect: Effect) -> Style:
    if effect.is_estimate:
        return palette.MUTED
    return palette.NEGATIVE if (effect.value or 0) < 0 else palette.ACCENT


def _columns(record: Causes, effects: list[Effect], shown: list[Effect]) -> list[list[str]]:
    """Each with its title first, and the most important first. Those that no effect has a figure for are left out."""
    is_uneven = any(effect.count < record.prompts for effect in effects)
    spellings: list[tuple[str, int, Callable[[Effect], str | None]]] = [
        ("effect", 9, _value),
        ("sd", 7, lambda one: None if one.spread is None else f"{one.spread:.3f}"),
        ("prompts", 8, lambda one: f"{one.count:,}" if is_uneven else None),
        ("recovered", 10, lambda one: None if one.recovered is None else _marked(one, f"{one.recovered:z.0%}")),
        ("p after", 8, lambda one: None if one.probability is None else text.fraction(one.probability)),
    ]
    return [
        [right(cell, width) for cell in (title, *(spell(effect) or "" for effect in shown))]
        for title, width, spell in spellings
        if title == "effect" or any(map(spell, effects))
    ]


@picture.register
def maps_and_rankings(question: AskCauses, canvas: Canvas) -> list[Line]:
    record, lines = canvas.ask(question, Causes), []
    for residual in (False, True):
        if only(record, residual):
            lines += causes_panel(record, residual, canvas.width, None, canvas.colours)
            lines += ranking_panel(record, residual, canvas.width, None)
    return lines
