"""Compares a tiny model of every text model type with transformers' eager output, and writes the docs' table."""

import argparse
import sys
import textwrap
import warnings
from collections import defaultdict
from pathlib import Path

import transformers

from sweep.building import DECODER_IDS, IDS, MODEL_TYPES
from sweep.comparing import NOT_BUILT, PASSES, TOLERANCE, UNAVAILABLE, WRONG, check

PAGE = Path(__file__).parent.parent / "docs" / "model-types.md"
FEWEST_PASSES = 220


def page(results):
    passes = [result for result in results.values() if result.verdict == PASSES]
    rows = defaultdict(list)
    for name, result in sorted(results.items()):
        rows[result.verdict, result.reason.partition("because ")[2].rstrip(".") or result.reason].append(name)
    order = [WRONG, UNAVAILABLE, NOT_BUILT, PASSES]
    table = [
        f"| {verdict}{f', because {reason}' if reason else ''} | {len(names)} | {', '.join(names)} |"
        for (verdict, reason), names in sorted(rows.items(), key=lambda row: order.index(row[0][0]))
    ]
    method = (
        f"`make sweep` writes this page. It builds a tiny random model of each of the {len(results)} causal, masked "
        f"and sequence-to-sequence types in transformers {transformers.__version__}, and runs it on {len(IDS)} tokens "
        f"({len(DECODER_IDS)} in a decoder), in float32 on the CPU. Windows are shorter than that text, and caps, "
        "sinks and biases are large enough to matter. A type passes if its logits, every head's weights, masked cells "
        f"and entropy, and the arithmetic of one head in each layer are within {TOLERANCE:.0e} of what transformers "
        "gives with eager attention. Logits are measured against the largest."
    )
    largest = max(result.difference for result in passes)
    summary = f"**{len(passes)} pass.** The largest difference among them is {largest:.1e}."
    head = ["# Model types", "", textwrap.fill(method, 120), "", summary, "", "| Attention | Count | Types |"]
    return "\n".join([*head, "|---|---|---|", *table, ""])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("types", nargs="*", help="only these, and without writing the page")
    chosen = parser.parse_args().types
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    results = {}
    for name in chosen or MODEL_TYPES:
        results[name] = result = check(name)
        print(f"{name:28} {result.verdict:14} {result.reason or f'{result.difference:.1e}'}", flush=True)
    verdicts = [result.verdict for result in results.values()]
    print(", ".join(f"{verdict}: {verdicts.count(verdict)}" for verdict in (PASSES, UNAVAILABLE, NOT_BUILT, WRONG)))
    if not chosen:
        PAGE.write_text(page(results))
    return WRONG in verdicts or (not chosen and verdicts.count(PASSES) < FEWEST_PASSES)


sys.exit(main())
