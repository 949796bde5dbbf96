"""The Compare view and `explorer compare`: two models side by side."""

from explorer.analyses.compare.question import AskComparison
from explorer.records.analysis import Analysis, Key

ANALYSIS = Analysis(
    view="compare",
    commands={"compare": AskComparison},
    pages=("weights", "answers", "hidden", "moved"),
    sorts={"weights": ("change",)},
    keys=(
        Key("c", "Parameters and configs", "turn_to", None, footer="config"),
        Key("w", "Change in the weights", "turn_to", "weights", footer="weights"),
        Key("s", "Sort the weights by change", "sort", footer="sort"),
        Key("a", "Tokens and both answers", "turn_to", "answers", footer="answers"),
        Key("v", "Hidden states", "turn_to", "hidden", footer="vectors"),
        Key("f", "Find what moved most", "turn_to", "moved", footer="moved"),
        Key("enter", "Fold, write or open", "select"),
        Key("m", "Mask the token", "mask", footer="mask"),
        Key("u", "Undo that", "undo", footer="undo"),
        Key("O", "Compare with a model", "open_other", asks=True, in_every_view=True),
    ),
    compares=True,
)
