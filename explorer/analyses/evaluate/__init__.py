"""The Data view and `explorer evaluate`: how a model does on many texts, and where it does worst."""

from explorer.analyses.evaluate.question import AskEvaluation, DataOptions
from explorer.analyses.evaluate.results import SORTS
from explorer.records.analysis import Analysis, Key

ANALYSIS = Analysis(
    view="data",
    number=9,
    commands={"evaluate": AskEvaluation},
    sorts={"": SORTS},
    options=DataOptions,
    opened_by="data",
    keys=(
        Key("enter", "Open the row", "select", footer="look"),
        Key("s", "Sort the rows", "sort", footer="sort"),
        Key("slash", "Filter the rows", "filter", footer="filter", asks=True),
        Key("f", "Open a data file", "choose_file", footer="file", asks=True),
        Key("(", "Previous row of the data", "step_row", -1, in_every_view=True),
        Key(")", "Next row of the data", "step_row", 1, in_every_view=True),
    ),
    opens_on_a_run=False,
)
