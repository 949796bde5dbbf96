"""The Model view and `explorer tree`: the modules, their weights and what each does in a run."""

from explorer.analyses.weights.question import AskTree
from explorer.records.analysis import Analysis, Key

ANALYSIS = Analysis(
    view="model",
    commands={"tree": AskTree},
    pages=("source", "config", "report"),
    keys=(
        Key("enter", "Fold or unfold a module", "select", footer="fold"),
        Key("slash", "Find in the tree", "find", footer="find", asks=True),
        Key("s", "Source of the class", "turn_to", "source", footer="source"),
        Key("c", "Config", "turn_to", "config", footer="config"),
        Key("w", "Load report", "turn_to", "report", footer="report"),
        Key("exclamation_mark", "First NaN or Inf", "seek_non_finite", footer="NaN"),
    ),
    opens_on_a_run=False,
    overview=lambda *_: AskTree(),
)
