"""Everything that needs a GPU: its tests, the sweep in two dtypes, and the headline rows. Nothing is downloaded."""

import argparse
import os
import signal
import subprocess
import sys
import time

import torch

from explorer.models.devices import gpus


def steps(device, is_small):
    """Each with its share of the ten minutes, in seconds."""
    sweep = ["tests.sweep", "--quiet", "--device", device, *(["llama", "--jobs", "1"] if is_small else [])]
    tests = [("GPU tests", 90, ["pytest", "-q", "-m", "gpu"])] if device != "cpu" else []
    return [
        *tests,
        ("sweep in float32", 170, sweep),
        ("sweep in bfloat16", 130, [*sweep, "--dtype", "bfloat16"]),
        ("headline rows", 200, ["benchmarks.large_model", "--device", device, *(["--small"] if is_small else [])]),
    ]


def outcome_of(arguments, seconds):
    environment = os.environ | {"HF_HUB_OFFLINE": "1"}
    with subprocess.Popen([sys.executable, "-m", *arguments], env=environment, process_group=0) as process:
        try:
            return "FAILED" if process.wait(seconds) else "passed"
        except subprocess.TimeoutExpired:
            return "TIMED OUT"
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cpu tries this script without a GPU")
    parser.add_argument("--small", action="store_true", help="one model type, and a tiny model for the timing")
    given = parser.parse_args()
    if given.device != "cpu" and not gpus.supported():
        return gpus.problem() or f"torch {torch.__version__} finds no CUDA GPU here."
    print(
        f"torch {torch.__version__} on",
        "the CPU" if given.device == "cpu" else torch.cuda.get_device_name(given.device),
    )
    summary, began, allowed = {}, time.monotonic(), 0
    for name, share, arguments in steps(given.device, given.small):
        print(f"\n== {name}", flush=True)
        started, allowed = time.monotonic(), allowed + share  # what a step doesn't use goes to the next
        summary[name] = outcome_of(arguments, began + allowed - started), time.monotonic() - started
    print("", *(f"{name}: {outcome}, {took:.0f} s" for name, (outcome, took) in summary.items()), sep="\n")
    print("The headline rows pass if they run. Their Met column says which targets hold.")
    return any(outcome != "passed" for outcome, _ in summary.values())


if __name__ == "__main__":
    sys.exit(main())
