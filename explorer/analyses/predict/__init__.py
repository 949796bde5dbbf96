"""The Predict view, with `explorer predict`, `score` and `generate`."""

from collections.abc import Mapping
from typing import Any

from explorer.analyses.predict.question import AskGeneration, AskPrediction, AskScores, PredictOptions
from explorer.records.analysis import Analysis, Key
from explorer.records.inputs import RunId
from explorer.records.model import ModelInfo
from explorer.records.tasks import OVER_VOCABULARY


def _overview(run: RunId, options: Mapping[str, Any], info: ModelInfo) -> AskPrediction:
    if info.encoder_decoder:
        return AskPrediction(run, options.get("decoder_position"))
    default = run.ids.index(info.mask_id) if info.mask_id in run.ids else -1
    return AskPrediction(run, options.get("position", default) if info.task in OVER_VOCABULARY else None)


ANALYSIS = Analysis(
    view="predict",
    commands={"predict": AskPrediction, "score": AskScores, "generate": AskGeneration},
    pages=("score", "endings", "generation"),
    options=PredictOptions,
    keys=(
        Key("enter", "Write the candidate", "select", footer="write"),
        Key("m", "Mask this token", "mask", footer="mask"),
        Key("left_curly_bracket", "Previous mask", "step_mask", -1, footer="masks"),
        Key("right_curly_bracket", "Next mask", "step_mask", 1, footer="masks"),
        Key("g", "Generate", "generate", footer="generate"),
        Key("space", "Generate one token", "generate", 1, footer="step"),
        Key("G", "What was generated", "turn_to", "generation"),
        Key("S", "Settings of generation", "settings", footer="settings", asks=True),
        Key("plus equals_sign", "Higher temperature", "warm", 1, footer="temperature"),
        Key("minus", "Lower temperature", "warm", -1, footer="temperature"),
        Key("s", "Score the text", "turn_to", "score", footer="score"),
        Key("E", "Rank endings", "endings", footer="endings", asks=True),
        Key("u", "Undo what was written", "undo", footer="undo"),
    ),
    cursor="output",
    shows_predictions=True,
    overview=_overview,
)
