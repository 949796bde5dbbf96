"""A new text to every head, with the model loaded: against BertViz, and against a plain script."""

import sys

from benchmarks.long_text import in_app, in_script
from benchmarks.report import Row
from benchmarks.workload import MODEL, fetch_model, in_command, named, text_of

BERT = "google-bert/bert-base-uncased"
# This is in the bottom border only once every layer is done.
TABLE_DONE = "ranks heads"


def rows(folder, peers, repeats):
    texts = [text_of(512, fetch_model(BERT), seed) for seed in range(repeats)]
    # Once, since it takes a minute and 9 GB.
    theirs = in_script(str(peers / "python"), "BertViz", texts[:1], BERT)[0] if peers else None
    work = "BERT, a new 512-token text to"
    yield Row(f"{work} one head", "app", in_app(texts, 512, BERT)[0], "s", "BertViz", theirs, 30)
    yield Row(
        f"{work} all heads' table", "app", in_app(texts, 512, BERT, "f", TABLE_DONE)[0], "s", "BertViz", theirs, 30
    )

    yield from table_rows(MODEL, 1024, repeats)


def table_rows(model, tokens, repeats):
    texts = [text_of(tokens, fetch_model(model), seed) for seed in range(repeats)]
    plain, _ = in_script(sys.executable, "plain heads", texts, model)
    ours = {
        "app": in_app(texts, tokens, model, "f", TABLE_DONE)[0],
        "command": in_command("heads", model, texts),
        "Python": in_script(sys.executable, "our heads", texts, model)[0],
    }
    for way, seconds in ours.items():
        yield Row(
            named(f"New {tokens:,}-token text to all heads' table", model), way, seconds, "s", "plain", plain, 2.5
        )
