"""The Causes view and `explorer causes`: which parts of a model make its answer what it is."""

from explorer.analyses.causes.question import AskCauses, CausesOptions
from explorer.records.analysis import Analysis, Key

ANALYSIS = Analysis(
    view="causes",
    commands={"causes": AskCauses},
    options=CausesOptions,
    editors={"baseline": "the baseline, for patching · empty it to remove it"},
    keys=(
        Key("m", "Next method", "next_method", 1, footer="method"),
        Key("M", "Previous method", "next_method", -1),
        Key("s", "Next metric", "next_metric", footer="metric"),
        Key("slash", "Choose the target", "aim", "target", footer="target", asks=True),
        Key("v", "Set another against it", "aim", "versus", footer="versus", asks=True),
        Key("B", "Edit the baseline", "edit_baseline", footer="baseline", asks=True),
        Key("enter", "Open the head's attention", "select", footer="attention"),
    ),
    cursor="output",
)
