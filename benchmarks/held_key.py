"""Holding a key to flip through heads."""

import json
import math
import re
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import quantiles

import pyte

from benchmarks.report import Row
from benchmarks.terminal import Terminal
from benchmarks.workload import EXPLORER, LEGEND, MODEL, OFFLINE, fetch_model, named, text_of

Head = tuple[int, int]
Picture = list[tuple[str, str, str]]

_KEYS_PER_SECOND = 30
_LAYERS = 6
_TITLE = re.compile(r"╭─ (?:encoder · )?layer (\d+) · head (\d+)\b.*?╮")


def rows(model: str = MODEL) -> Iterator[Row]:
    folder = fetch_model(model)
    config = json.loads((folder / "config.json").read_text())
    longest = 512 if config.get("max_position_embeddings", 1024) < 1024 else 1024
    for tokens in (16, longest):
        seconds = delays(model, text_of(tokens, folder, seed=0), *_size(folder))
        slow = quantiles(seconds, n=20)[-1] * 1000
        yield Row(named(f"Key to another head's heatmap, {tokens:,} tokens", model), "app", slow, "ms", limit=25)


def delays(model: str, text: str, layers: int, heads: int) -> list[float]:
    """From each key to the frame with its head. One that was skipped lasts until a later head is shown."""
    first, route = _route(layers, heads)
    command = [EXPLORER, model, text, "--view", "attention", "--layer", str(first[0]), "--head", str(first[1])]
    with Terminal(command, env=OFFLINE) as terminal:
        _wait_for_heatmap(terminal)
        began, pressed = time.perf_counter(), []
        for index, (key, _) in enumerate(route):
            time.sleep(max(began + index / _KEYS_PER_SECOND - time.perf_counter(), 0))
            pressed.append(terminal.send(key))
        terminal.settle(1)

    order, own = [first, *(head for _, head in route)], _pictures_at_rest(command, route)
    shown = []
    for arrived, screen in terminal.frames():
        if arrived > began and (found := _heatmap(screen)) and found[0] != first:
            assert found[1] == own[found[0]], f"Head {found[0]} was shown with a picture that isn't its own."
            shown.append((arrived, order.index(found[0])))
    return [
        next((arrived for arrived, reached in shown if reached > index), math.inf) - at
        for index, at in enumerate(pressed)
    ]


def _size(folder: Path) -> tuple[int, int]:
    from transformers import AutoConfig

    config = AutoConfig.from_pretrained(folder)
    return config.num_hidden_layers, config.num_attention_heads


def _route(layers: int, heads: int) -> tuple[Head, list[tuple[str, Head]]]:
    """To and fro through the last layers, so that each head is new to the app. The first head, and each key's."""
    route = []
    for turn, layer in enumerate(range(max(layers - _LAYERS, 0), layers)):
        key, across = (",", range(heads)[::-1]) if turn % 2 else (".", range(heads))
        route += [("]" if head == across[0] else key, (layer, head)) for head in across]
    return route[0][1], route[1:]


def _pictures_at_rest(command: list[str], route: list[tuple[str, Head]]) -> dict[Head, Picture]:
    """From another app, which is given time for each."""
    pictures = {}
    with Terminal(command, env=OFFLINE) as terminal:
        _wait_for_heatmap(terminal)
        for key, head in route:
            # The heatmap's title ends in an escape sequence. The tab line names the head too, and ends in a space.
            terminal.wait_for(f"layer {head[0]} · head {head[1]}\x1b", terminal.send(key))
            terminal.settle(0.05)
            pictures[head] = _heatmap(terminal.emulated())[1]
    assert len(set(map(tuple, pictures.values()))) > len(route) // 2, "Too few heads differ to tell them apart."
    return pictures


def _wait_for_heatmap(terminal: Terminal) -> None:
    terminal.wait_for(LEGEND)
    terminal.settle(1)


def _heatmap(screen: pyte.Screen) -> tuple[Head, Picture] | None:
    """The head in its title, and the colours of its cells, without the line that has the cursor."""
    for top in range(screen.lines):
        if title := _TITLE.match("".join(screen.buffer[top][x].data for x in range(screen.columns))):
            lines = ([screen.buffer[y][x] for x in range(title.end())] for y in range(top + 1, screen.lines - 2))
            cells = [cell for line in lines if not any(cell.reverse for cell in line) for cell in line]
            picture = [(cell.data, cell.fg, cell.bg) if cell.data in "▀▄" else ("", "", cell.bg) for cell in cells]
            return (int(title[1]), int(title[2])), picture
    return None
