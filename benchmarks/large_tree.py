"""Unfolding and searching a tree of 50,000 tensors."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.keys import percentile_95
from benchmarks.report import Row
from benchmarks.terminal import Terminal
from benchmarks.workload import EXPLORER, OFFLINE

# Nine tensors a layer. All layers are in one list, so one key unfolds thousands of rows.
_LAYERS = 5556
_QUERY = "layers.4321 down_proj"


def rows(folder, peers, repeats):
    with TemporaryDirectory() as scratch:
        config = {"model_type": "llama", "architectures": ["LlamaForCausalLM"], "num_hidden_layers": _LAYERS}
        Path(scratch, "config.json").write_text(json.dumps(config))
        with Terminal([EXPLORER, scratch], env=OFFLINE) as terminal:
            terminal.wait_for(f"{_LAYERS - 1} more alike", timeout=300)
            terminal.wait_for("has no weights")
            terminal.send("JJkkk")
            terminal.settle(1)
            assert f"model.layers.1–{_LAYERS - 1}" in terminal.screen(), terminal.screen()
            unfolding = [_frame_after(terminal, "\r", marker) for marker in ("▾ ", "▸ ") * 30]

            terminal.wait_for("find a module", terminal.send("/"))
            terminal.settle(1)
            keys = [*_QUERY, *"\x7f" * len(_QUERY)] * 2 + [*_QUERY]
            searching = [_frame_after(terminal, key, "") for key in keys]
            assert "model.layers.4321.mlp.down_proj.weight" in terminal.screen()
    yield Row("Key to frame, unfolding 50,000 tensors", "app", percentile_95(unfolding), "ms", limit=50)
    yield Row("Key to frame, searching them", "app", percentile_95(searching), "ms", limit=50)


def _frame_after(terminal, key, marker):
    """Up to the last byte that the key causes."""
    pressed = terminal.send(key)
    terminal.wait_for(marker or "\x1b", pressed)
    terminal.settle(0.2)
    return terminal.chunks[-1][0] - pressed
