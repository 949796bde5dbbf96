"""What a key press costs at 200×50 in true colour: time to the next frame, and bytes sent."""

import time
from statistics import quantiles

from benchmarks import held_key
from benchmarks.report import Row
from benchmarks.workload import LEGEND, app, text_of

_PRESSES = 300
_MOVES = 30
# Longer than a page of the lens takes, or its bytes would count towards the next move.
_ANSWER_SECONDS = 0.35
_VIEWS = {"2": "input_ids", "3": LEGEND, "4": "next token after", "5": "across the layers"}
_PAGES = {"3T": "looks", "a": "query and key", "f$hhh ": "link", "4s": "perplexity"}


def rows(folder, peers, repeats):
    busy, moves, on_pages, idle = {}, [], {keys: [] for keys in _PAGES}, 0
    for tokens in (16, 1024):
        with app("attention", text_of(tokens, folder, seed=0)) as terminal:
            terminal.wait_for(LEGEND)
            terminal.settle(1)
            for key, marker in _VIEWS.items():
                terminal.wait_for(marker, terminal.send(key))
                terminal.settle()
                moves += _bytes_of_token_moves(terminal)
            for keys, marker in _PAGES.items():
                terminal.wait_for(marker, terminal.send(keys))
                terminal.settle(2)
                on_pages[keys] += _bytes_of_token_moves(terminal)
            terminal.send("s3f\x1b")
            terminal.settle()
            since = time.perf_counter()
            time.sleep(3)
            idle += len(terminal.output(since))
            terminal.wait_for("token", terminal.send("0$"))
            busy[tokens] = percentile_95(_token_moves_while_busy(terminal, tokens, text_of(200, folder, 1).split()))

    for tokens in busy:
        yield Row(f"Key to frame, worker busy, {tokens:,} tokens", "app", busy[tokens], "ms", limit=50)
    yield Row("The same, 1,024 tokens against 16", "app", busy[1024] / busy[16], "×", limit=1.5)
    yield from held_key.rows()
    yield Row("Bytes for a token move, at most", "app", max(moves) / 1000, "kB", limit=8)
    for page, sizes in zip(
        ("shaded text", "arithmetic", "table, ranked by link", "scored text"), on_pages.values(), strict=True
    ):
        yield Row(f"The same on the {page}", "app", max(sizes) / 1000, "kB", limit=8)
    yield Row("Bytes when idle", "app", idle, "B", limit=0)


def _token_moves_while_busy(terminal, tokens, words):
    """Each move follows an edit of the last word, and counts only if the run that the edit began is still going."""
    seconds = []
    for attempt in range(10 * _PRESSES):
        if len(seconds) == _PRESSES:
            return seconds
        terminal.send("i")
        terminal.settle(0.05)
        # Deletes the last word, and writes another that is also one token, and whose answers the app doesn't have.
        edited = terminal.send("\x17")
        terminal.paste(words[attempt % len(words)])
        terminal.send("\r")
        terminal.wait_for("quit", edited)
        terminal.settle(0.02)
        key, position = ("h", tokens - 2) if attempt % 2 == 0 else ("l", tokens - 1)
        pressed = terminal.send(key)
        drawn = terminal.wait_for(f"token {position} ·", pressed)
        before = terminal.output()[: -len(terminal.output(pressed))]
        if before.rfind(b"running") > before.rfind(b"ready"):
            seconds.append(drawn - pressed)
    raise RuntimeError("The worker was hardly ever busy when a key was pressed.")


def _bytes_of_token_moves(terminal):
    sizes = []
    for key in ["$", *"h" * _MOVES, "0", *"l" * _MOVES]:
        pressed = terminal.send(key)
        terminal.settle(_ANSWER_SECONDS)
        if key in "hl":
            sizes.append(len(terminal.output(pressed)))
    return sizes


def percentile_95(seconds):
    return quantiles(seconds, n=20)[-1] * 1000
