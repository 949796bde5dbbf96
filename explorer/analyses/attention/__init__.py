"""The Attention view, `explorer attention` and `explorer heads`."""

from collections.abc import Mapping
from typing import Any, get_args

from explorer.analyses.attention.question import AskAttention, AskHeads, AttentionOptions
from explorer.analyses.attention.results import Score
from explorer.records.analysis import Analysis, Key
from explorer.records.inputs import RunId
from explorer.records.model import ModelInfo


def _overview(run: RunId, options: Mapping[str, Any], _: ModelInfo) -> AskAttention:
    kind = options.get("kind")
    position = options.get("decoder_position" if kind in ("decoder", "cross") else "position")
    return AskAttention(run, options.get("layer"), options.get("head"), position, kind=kind)


ANALYSIS = Analysis(
    view="attention",
    commands={"attention": AskAttention, "heads": AskHeads},
    pages=("text", "arithmetic", "grid", "table"),
    sorts={"table": get_args(Score)},
    options=AttentionOptions,
    keys=(
        Key("enter", "Open head, or arithmetic", "select"),
        Key("c", "Encoder, decoder or cross", "next_kind", footer="kind"),
        Key("g", "Grid of all heads", "turn_to", "grid", footer="grid"),
        Key("f slash", "Find heads in a table", "turn_to", "table", footer="find"),
        Key("a", "Arithmetic, step by step", "turn_to", "arithmetic", footer="arithmetic"),
        Key("T", "The whole text, shaded", "turn_to", "text", footer="text"),
        Key("s", "Sort by the next column", "sort", footer="sort"),
        Key("S", "Sort the other way", "reverse_order", footer="sort"),
        Key("space", "Choose this token as key", "choose", footer="choose"),
        Key("left_curly_bracket", "Previous key", "step_other", -1, footer="key"),
        Key("right_curly_bracket", "Next key", "step_other", 1, footer="key"),
        Key("plus equals_sign", "Zoom in", "zoom", 1, footer="zoom"),
        Key("minus", "Zoom out", "zoom", -1, footer="zoom"),
        Key("shift+left", "Pan left", "pan", (0, -1)),
        Key("shift+right", "Pan right", "pan", (0, 1)),
        Key("shift+up", "Pan up", "pan", (-1, 0)),
        Key("shift+down", "Pan down", "pan", (1, 0)),
        Key("v", "What looks at this token", "reverse", footer="reverse"),
        Key("m", "Mean of the layer's heads", "switch", "mean", footer="mean"),
        Key("w", "Whole words", "switch", "words", footer="words"),
        Key("z", "Scale without the sink", "switch", "without_sink", footer="sink"),
        Key("R", "Repeated random tokens", "repeat", footer="repeat"),
    ),
    cursor="attention",
    overview=_overview,
)
