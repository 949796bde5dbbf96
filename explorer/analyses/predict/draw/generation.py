"""What a model wrote, why it ended there, and the settings in force."""

from rich.segment import Segment
from rich.style import Style

from explorer.drawing import heatmap, palette, text
from explorer.drawing.curves import PROBABILITY_IN_POWERS, Curve, line_chart
from explorer.drawing.flow import Flow
from explorer.drawing.lines import FRAME_HEIGHT, FRAME_WIDTH, Line, aired, clip, frame, heading, note_lines, wrap
from explorer.records.generation import Generation, Rules, StopReason
from explorer.records.inputs import Sampling

_PRINTED_CHART = 8
_ENDS: dict[StopReason | None, str] = {
    None: "Writing… Esc stops it.",
    "eos": "It ended by itself, with the stop token {}.",
    "stop_string": "It ended at one of the generation config's stop strings.",
    "length": "It hasn't ended: that is as many tokens as were asked for.",
    "context": "It hasn't ended, but the model has no positions left.",
    "nan": "It can't go on.",
    "stopped": "It hasn't ended: it is paused here.",
}


def describe_sampling(sampling: Sampling) -> str:
    if not sampling.temperature:
        return "greedy"
    top_k, top_p = sampling.top_k and f"top-k {sampling.top_k}", sampling.top_p and f"top-p {sampling.top_p:g}"
    return text.dotted(f"temperature {sampling.temperature:g}", top_k or None, top_p or None, f"seed {sampling.seed}")


def generation_panel(
    record: Generation,
    width: int,
    height: int | None,
    colours: str | None,
    step: int | None = None,
    sampling: Sampling | None = None,
) -> list[Line]:
    """`step` is the one that the cursor's token leads to, so the cursor is on the step before it.

    `sampling` is for the steps to come.
    """
    inner, steps = width - FRAME_WIDTH, record.steps
    notes = note_lines(record.notes, inner, height) if height else []
    last = clip(text.token(steps[-1].label), 30) if steps else ""
    end = wrap(_ENDS[record.stop_reason].format(last), inner, palette.STRONG if record.stop_reason else palette.WARNING)
    changed = wrap(f"Next: {describe_sampling(sampling)}", inner) if sampling and sampling != record.sampling else []
    settings = [*changed, *_settings(record.rules, inner)][: height and max(height // 4, 2)]
    flow = Flow([text.token(label) for label in record.labels], lambda _: palette.PLAIN, inner)
    room = height - FRAME_HEIGHT - len(notes) - len(end) - len(settings) - 1 if height else None
    chart_height = _PRINTED_CHART if room is None else min(room // 2, 12)
    chart = (
        _stop_chart(record, inner, chart_height, step)
        if record.rules.stop_tokens and steps and chart_height > 2
        else []
    )
    text_room = room and max(room - len(chart), 1)
    prose = _prose(record.text, inner, text_room)
    text_room = text_room and text_room - len(prose)

    def shade(at: int) -> Style:
        style = heatmap.shade(steps[at].probability, colours)
        return style + palette.UNDERLINED if at == step else style

    at = len(steps) - 1 if step is None else min(max(step - 1, 0), len(steps) - 1)
    lines = flow.page(range(at, at + (step is not None and step > 0)), text_room, shade)
    if text_room:
        lines = [*aired(lines, text_room), *[[]] * text_room][:text_room]
    title = heading(text.counted(len(steps), "new token"), describe_sampling(record.sampling))
    legend = [*heatmap.legend(colours, width), Segment(" probability", palette.MUTED)] if palette.ramp(colours) else []
    return frame([*notes, *prose, *lines, [], *end, *chart, *settings], width, height, title, legend)


def _prose(written: str, width: int, room: int | None) -> list[Line]:
    """The text as a person reads it, or the end of that."""
    lines = (
        [line for paragraph in written.strip().split("\n") for line in wrap(paragraph, width)]
        if written.strip()
        else []
    )
    if room is None or len(lines) <= room // 3:
        return lines
    return [[Segment("…", palette.MUTED)], *lines[len(lines) - room // 3 + 1 :]] if room >= 6 else []


def _stop_chart(record: Generation, width: int, height: int, step: int | None) -> list[Line]:
    values = tuple(each.stop_probability for each in record.steps)
    at = min(max(step, 0), len(values) - 1) if step is not None else len(values) - 1
    title = [
        Segment("chance to stop", palette.ACCENT),
        Segment(f" {text.fraction(values[at])} at step {at}", palette.MUTED),
    ]
    return line_chart(
        title,
        [Curve(values, palette.ACCENT)],
        PROBABILITY_IN_POWERS,
        width,
        height,
        ("step 0", str(len(values) - 1)),
        step,
    )


def _settings(rules: Rules, width: int) -> list[Line]:
    stops = ", ".join(f"{text.token(label)} ({id})" for id, label in rules.stop_tokens.items())
    lines = wrap(
        f"Stops at {stops}." if stops else "Nothing stops it: its config names no eos_token_id.", width, palette.MUTED
    )
    for title, settings in (
        ("In force from its generation config", rules.applied),
        ("In its generation config, and not in force", rules.ignored),
    ):
        if settings:
            lines += wrap(
                f"{title}: {', '.join(f'{name} {value}' for name, value in settings.items())}.", width, palette.MUTED
            )
    return lines
