"""Compares a tiny model of every text model type with transformers' eager output, and writes the docs' table."""

import argparse
import multiprocessing
import os
import sys
import textwrap
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import transformers

from tests.sweep.building import DECODER_IDS, IDS, MODEL_TYPES
from tests.sweep.comparing import VIEWS, check_in_worker
from tests.sweep.verdicts import ALONE, NOT_BUILT, PASSES, TOLERANCE, UNAVAILABLE, WRONG

PAGE = Path(__file__).parents[2] / "docs" / "model-types.md"
FEWEST_PASSES = 220
COMPARED = {
    "Attention": "Every head's weights, masked cells and entropy, and the arithmetic of one head in each layer",
    "Predict": "All logits, the top candidates, the loss, the logits after a reused prefix, and four greedy tokens",
    "Lens": "The last row's top candidate at every position, and its top five at one",
    "Causes": "Two heads' ablation against whole runs, one zeroed inside the attention function, and a patched stream",
    "Batch": "All logits of four texts of unequal length in one padded batch, each against its own run, to 1e-04",
}


def page(results):
    method = (
        f"`make sweep` writes this page. It builds a tiny random model of each of the {len(results)} causal, masked "
        f"and sequence-to-sequence types in transformers {transformers.__version__}, and runs it on {len(IDS)} tokens "
        f"({len(DECODER_IDS)} in a decoder), in float32 on the CPU, with our linear layers on oneDNN. Windows are "
        "shorter than that text, and caps, sinks and biases are large enough to matter. A view passes if its numbers "
        f"are within {TOLERANCE:.0e} of what transformers gives with eager attention. Logits are measured against the "
        "largest, and the loss against itself."
    )
    lines = ["# Model types", "", textwrap.fill(method, 120), "", "| View | Compared | Pass | Largest difference |"]
    lines.append("|---|---|---|---|")
    for view in VIEWS:
        passes = [views[view].difference for views in results.values() if views[view].verdict == PASSES]
        lines.append(f"| {view} | {COMPARED[view]} | **{len(passes)}** | {max(passes):.1e} |")
    rows = defaultdict(list)
    for name, views in sorted(results.items()):
        rows[tuple(_cell(views[view]) for view in VIEWS)].append(name)
    lines += ["", f"| {' | '.join(VIEWS)} | Count | Types |", "|---" * (len(VIEWS) + 2) + "|"]
    for cells, names in sorted(rows.items(), key=lambda row: (set(row[0]) == {PASSES}, row[0])):
        briefly = [cell if cell == PASSES or cell not in cells[:at] else "the same" for at, cell in enumerate(cells)]
        lines.append(f"| {' | '.join(briefly)} | {len(names)} | {', '.join(names)} |")
    return "\n".join([*lines, ""])


def _cell(result):
    reason = (result.reason.partition("because ")[2] or result.reason).partition(". ")[0].rstrip(".")
    return f"{result.verdict}, because {reason}" if reason else result.verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("types", nargs="*", help="only these")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", default="float32", choices=["float32", "bfloat16", "float16"])
    parser.add_argument("--jobs", type=int, default=min(os.cpu_count(), 8), help="processes")
    parser.add_argument("--quiet", action="store_true", help="print only what is wrong, and the counts")
    given = parser.parse_args()
    names, results = given.types or list(MODEL_TYPES), {}
    with ProcessPoolExecutor(given.jobs, multiprocessing.get_context("spawn")) as pool:
        checking = partial(check_in_worker, device=given.device, dtype=given.dtype)
        for name, views in zip(names, pool.map(checking, names), strict=True):
            results[name] = views
            if not given.quiet or any(result.verdict == WRONG for result in views.values()):
                _print(name, views)
    verdicts = {view: [views[view].verdict for views in results.values()] for view in VIEWS}
    for view, some in verdicts.items():
        names_shown = PASSES, ALONE if view == "Batch" else UNAVAILABLE, NOT_BUILT, WRONG
        print(view, ", ".join(f"{name}: {some.count(name)}" for name in names_shown))
    if not given.types and (given.device, given.dtype) == ("cpu", "float32"):
        PAGE.write_text(page(results))
    return any(WRONG in some or (not given.types and some.count(PASSES) < FEWEST_PASSES) for some in verdicts.values())


def _print(name, views):
    print(f"{name:28}", *(f"{view}: {result.verdict:14}" for view, result in views.items()), flush=True)
    for reason in dict.fromkeys(result.reason for result in views.values() if result.reason):
        print(f"    {reason}")


if __name__ == "__main__":
    sys.exit(main())
