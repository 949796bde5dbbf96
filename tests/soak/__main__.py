"""Plays the app at random on tiny models, and then watches its memory."""

import argparse
import asyncio
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

MOST_GROWTH_MB = 5

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=5000)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--no-memory", action="store_true")
arguments = parser.parse_args()

with TemporaryDirectory(dir="/tmp") as scratch:
    own = ("XDG_STATE_HOME", "XDG_CONFIG_HOME", "EXPLORER_SOCKETS", "HF_HOME")
    os.environ |= dict.fromkeys(own, scratch) | {
        "HF_HUB_OFFLINE": "1",
        "OMP_NUM_THREADS": "1",
        "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    }
    from tests.soak import memory
    from tests.soak.monkey import monkey
    from tests.support import tiny

    families = ("gpt2", "bert", "t5", "llama", "albert", "discriminator", "reformer", "mamba", "openai-gpt")
    folders = [tiny.save(Path(scratch, family), family) for family in families]
    if arguments.steps:
        print(dict(asyncio.run(monkey(folders, arguments.steps, arguments.seed))), flush=True)
    readings = [] if arguments.no_memory else [*memory.over_edits(folders[0]), *memory.over_switches(*folders[:2])]
    for what, before, after in readings:
        print(f"{what}: {before:.1f} MB, then {after:.1f} MB")
    sys.exit(any(after - before > MOST_GROWTH_MB for _, before, after in readings))
