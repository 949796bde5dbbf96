"""Effects as a signed map or on the text, and as ranked bars."""

from functools import lru_cache

from rich.cells import cell_len
from rich.segment import Segment

from explorer.records.attention import Side
from explorer.records.causes import Causes, Effect, Part
from explorer.records.prediction import Candidate
from explorer.render import palette, text
from explorer.render.bars import AXIS_HEIGHT, signed_chart
from explorer.render.lines import (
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
    wrap,
)
from explorer.render.output.candidates import name_of
from explorer.render.signed import Cell, largest, signed_grid, signed_legend, signed_shade
from explorer.render.strip import flow_of

_KINDS = {None: "", "encoder": "enc ", "decoder": "dec ", "cross": "cross "}
_PRINTED_BARS = 15


def only(record: Causes, residual: bool) -> list[Effect]:
    return [effect for effect in record.effects if (effect.part == "residual") == residual]


@lru_cache(maxsize=2)
def ranked(record: Causes, residual: bool) -> list[Effect]:
    """Largest first, of either sign. Whole streams would only fill the top."""
    done = (e for e in only(record, residual) if e.value is not None and not (residual and e.position is None))
    return sorted(done, key=lambda effect: -abs(effect.value or 0))


def part_name(record: Causes, part: Part) -> str:
    kind = _KINDS[part.kind]
    if part.part in ("head", "mlp"):
        return f"{kind}{part.layer}.{part.head}" if part.part == "head" else f"{kind}MLP {part.layer}"
    if part.part in ("embedding", "bias"):
        return "embedding" if part.part == "embedding" else "biases"
    labels = record.decoder_labels if part.kind == "decoder" and record.decoder_labels else record.labels
    token = "all" if part.position is None else f"{clip(text.token(labels[part.position]), 14)} {part.position}"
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
    top = largest([effect.value for effect in effects if effect.part not in ("embedding", "bias")])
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
        )
    footer = signed_legend(top, colours)
    if chosen := next((effect for effect in effects if effect.place == cursor), None):
        figure = "…" if chosen.value is None else text.signed(chosen.value)
        footer = [Segment(f"{part_name(record, chosen)}: {figure}  ", palette.CHOSEN), *footer]
    if record.is_partial:
        done = sum(effect.value is not None for effect in effects)
        footer += [Segment(f"  {done:,} of {len(effects):,} done", palette.WARNING)]
    return frame(
        [*above, *body], width, height, title or heading(record.method, "the residual stream" * residual), footer
    )


@lru_cache(maxsize=1)
def _side(record: Causes) -> Side:
    return Side(record.labels, [])


def _aim(record: Causes, width: int) -> list[Line]:
    def named(candidate: Candidate) -> str:
        return f"{clip(name_of(candidate, record.task), 24)} (id {candidate.id}, rank {candidate.rank:,})"

    if record.target is None:
        return wrap(
            f"The mean over {text.counted(record.prompts, 'prompt')}. Their metric: {record.metric:.3f}",
            width,
            palette.STRONG,
        )
    subject = f"{named(record.target)} − {named(record.versus)}" if record.versus else named(record.target)
    return wrap(f"logit of {subject} = {record.metric:.3f}", width, palette.STRONG)


def _meaning(record: Causes) -> str:
    if record.method == "direct":
        others = {effect.part: effect.value or 0 for effect in record.effects}
        total = sum(effect.value or 0 for effect in record.effects)
        embedding, bias = text.signed(others["embedding"]), text.signed(others["bias"])
        return f"With the embedding {embedding} and biases {bias}, the parts add up to {total:.3f}"
    if record.method == "patching":
        text_metric, baseline = record.metric, record.baseline_metric
        return f"Each part of the text's run ({text_metric:.3f}), put into the baseline's ({baseline:.3f})"
    return "The change when each part is zeroed" if record.method == "ablation" else "Gradient × input, for each token"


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
    size = _PRINTED_BARS if height is None else max(height - FRAME_HEIGHT - AXIS_HEIGHT, 1)
    rank = next((at for at, effect in enumerate(effects) if follows and effect.place == cursor), 0)
    shown = effects[(start := page_start(rank, size, len(effects))) : start + size]
    names = [part_name(record, effect) for effect in shown]
    name_width = min(max([9, *map(cell_len, names)]), inner // 2)
    rows = []
    for effect, name in zip(shown, names, strict=True):
        spread = "" if record.prompts == 1 else " " * 8 if effect.spread is None else f" ±{effect.spread:<6.3f}"
        row = f"{left(name, name_width)} {text.signed(effect.value or 0):>8}{spread} "
        rows.append([Segment(row, palette.CHOSEN if effect.place == cursor else palette.PLAIN)])
    values = [effect.value or 0 for effect in effects]
    chart = signed_chart(rows, values[start : start + size], (min([0, *values]), max([0, *values])), inner)
    footer = [Segment("± is the standard deviation over the prompts", palette.MUTED)] if record.prompts > 1 else None
    return frame(
        chart,
        width,
        height,
        heading("largest effects", f"{start + 1}–{start + len(shown)} of {len(effects):,}"),
        footer,
    )
