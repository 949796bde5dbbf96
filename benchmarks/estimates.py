"""A sweep's first whole picture, in plain transformers passes of the same text."""

import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.launch import seconds_to
from benchmarks.report import Row
from benchmarks.terminal import Terminal
from benchmarks.workload import EXPLORER, MODEL, OFFLINE, SENTENCE, named

Seconds = dict[str, float]

# Each with what patching restores.
SWEEPS = {"ablation": None, "patching heads": "heads", "patching the stream": "residual"}
_MOST_PASSES = 5


def rows(folder: Path, peers: Path | None, repeats: int) -> Iterator[Row]:
    yield from rows_of(MODEL, repeats)


def rows_of(model: str, repeats: int) -> Iterator[Row]:
    """Of the three sweeps, the slowest."""
    text, seconds = in_python(model, repeats)
    plain = seconds.pop("plain")
    ways = {
        "app": in_app(model, text, min(repeats, 3)),
        "command": _in_commands(model, text, repeats),
        "Python": seconds,
    }
    for way, by_sweep in ways.items():
        work = named("A sweep's estimate, in plain passes", model)
        yield Row(work, way, max(by_sweep.values()) / plain, "×", limit=_MOST_PASSES)


def in_python(model: str, repeats: int) -> tuple[str, Seconds]:
    """The text, and the seconds of a plain pass and of each estimate. Ours include the text's own run."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_in_this_process, model, repeats).result()


def _in_this_process(name: str, repeats: int) -> tuple[str, Seconds]:
    import torch

    import explorer

    model = explorer.load(name)
    plain, mask = type(model.hf).from_pretrained(name, dtype=model.hf.dtype), model.tokenizer.mask_token
    text = f"{SENTENCE} {mask}" if model.loaded.task == "fill-mask" else SENTENCE
    inputs = dict(model.tokenizer(text, return_tensors="pt"))
    if plain.config.is_encoder_decoder:
        inputs["decoder_input_ids"] = torch.tensor([[plain.config.decoder_start_token_id]])

    def timed(work: Callable[[], Any]) -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    def estimate(parts: Any) -> Any:
        return model.run(text).causes(baseline=parts and _baseline(text), parts=parts, estimate=True)

    works = {sweep: partial(estimate, parts) for sweep, parts in SWEEPS.items()}
    works["plain"] = partial(torch.no_grad()(plain), **inputs)
    return text, _medians([{name: timed(work) for name, work in works.items()} for _ in range(repeats + 1)][1:])


def _in_commands(model: str, text: str, repeats: int) -> Seconds:
    """With a server, and less the time of a command that runs nothing, since a plain pass starts no program either."""
    commands = {"start": ["tokens", model, text]}
    for sweep, parts in SWEEPS.items():
        patching = ["--baseline", _baseline(text), "--parts", parts] if parts else []
        commands[sweep] = ["causes", model, text, "--estimate", *patching]

    def timed(words: list[str]) -> float:
        return float(seconds_to(lambda: Terminal([EXPLORER, *words], env=OFFLINE), "╰"))

    with Terminal([EXPLORER, "serve", model], env=OFFLINE) as server:
        server.wait_for("ready")
        seconds = _medians([{name: timed(words) for name, words in commands.items()} for _ in range(repeats + 1)][1:])
    return {sweep: seconds[sweep] - seconds["start"] for sweep in SWEEPS}


def in_app(model: str, text: str, repeats: int) -> Seconds:
    """From each sweep's key. The app opens on kl, which has no estimate, and `s` turns from that to logprob."""
    options = ["--view", "causes", "--method", "ablation", "--metric", "kl", "--baseline", _baseline(text)]
    turns: list[Seconds] = [{} for _ in range(repeats)]
    for seconds in turns:
        with Terminal([EXPLORER, model, text, *options], env=OFFLINE) as terminal:
            terminal.wait_for("zeroed")
            for sweep, key in zip(SWEEPS, "smm", strict=True):
                terminal.wait_until_ready()
                pressed = terminal.send(key)
                seconds[sweep] = terminal.wait_for("is an estimate", pressed) - pressed
    return _medians(turns)


def _baseline(text: str) -> str:
    return text.replace(", John", ", Mary")


def _medians(turns: list[Seconds]) -> Seconds:
    return {name: median(turn[name] for turn in turns) for name in turns[0]}
