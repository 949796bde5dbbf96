"""Runs the benchmarks and prints a table. Linux only: it reads peak memory from /proc."""

import argparse
from pathlib import Path

from benchmarks import (
    all_heads,
    causes,
    estimates,
    keys,
    large_text,
    large_tree,
    last_word,
    launch,
    long_text,
    longest_text,
    many_texts,
    other_models,
    outputs,
    report,
    served,
    untuned,
)
from benchmarks.workload import fetch_model

GROUPS = {
    "launch": launch,
    "served": served,
    "long-text": long_text,
    "last-word": last_word,
    "outputs": outputs,
    "causes": causes,
    "estimates": estimates,
    "all-heads": all_heads,
    "many-texts": many_texts,
    "longest-text": longest_text,
    "keys": keys,
    "large-tree": large_tree,
    "large-text": large_text,
    "untuned": untuned,
    "other-models": other_models,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", choices=GROUPS, action="append")
parser.add_argument("--peers", type=Path, default=Path(".venv-peers"), help="the environment with the peers")
parser.add_argument("--repeats", type=int, default=5)
arguments = parser.parse_args()

folder = fetch_model()
peers = arguments.peers.absolute() / "bin" if (arguments.peers / "bin" / "sft").exists() else None
print(report.HEADER)
for name in arguments.only or GROUPS:
    for row in GROUPS[name].rows(folder, peers, arguments.repeats):
        print(row, flush=True)
