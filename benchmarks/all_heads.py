"""A new text to every head, with the model loaded: against BertViz, and against a plain script."""

import sys

from benchmarks.long_text import in_app, in_script
from benchmarks.report import Row
from benchmarks.workload import fetch_model, text_of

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

    texts = [text_of(1024, folder, seed) for seed in range(repeats)]
    plain, _ = in_script(sys.executable, "plain heads", texts)
    ours = {
        "app": in_app(texts, 1024, page="f", finished=TABLE_DONE),
        "Python": in_script(sys.executable, "our heads", texts),
    }
    for way, (seconds, _) in ours.items():
        yield Row("New 1,024-token text to all heads' table", way, seconds, "s", "plain", plain, 2)
