"""The Tokens view and `explorer tokens`: each step from a text to its ids, and on to the first block."""

from explorer.analyses.tokens.question import AskTokens
from explorer.records.analysis import Analysis, Key

ANALYSIS = Analysis(
    view="tokens",
    commands={"tokens": AskTokens},
    pages=("word", "embedding"),
    keys=(
        Key("enter", "Inside the word", "turn_to", "word", footer="word"),
        Key("v", "Embedding vectors", "turn_to", "embedding", footer="vectors"),
        Key("slash", "Search the vocabulary", "search_vocabulary", footer="vocabulary", asks=True),
    ),
    opens_on_a_run=False,
    overview=lambda _, options, __: AskTokens(options.get("position")),
)
