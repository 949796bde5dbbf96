"""SmolLM2 at its full length, where a plain script would need 72 GB for the weights of attention alone."""

import time

from benchmarks.all_heads import TABLE_DONE
from benchmarks.keys import percentile_95
from benchmarks.long_text import in_app
from benchmarks.report import Row
from benchmarks.script import peak_memory, reset_peak_memory
from benchmarks.workload import LEGEND, app, fetch_model, text_of

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_LENGTHS = (2048, 4096, 8192)
_ALL_LOGITS_MEGABYTES = 8192 * 49_152 * 4 / 1e6


def rows(folder, peers, repeats):
    folder, memory = fetch_model(SMOL), {}
    for tokens in _LENGTHS:
        seconds, memory[tokens] = in_app([text_of(tokens, folder, seed=0)], tokens, SMOL)
        yield Row(f"SmolLM2, {tokens:,} tokens to attention", "app", seconds, "s")
        yield Row("Its memory, above the loaded model", "app", memory[tokens], "MB")
    # Linear growth gives 4, and square growth 16. The allocator's noise is too large for a shorter span.
    yield Row("That memory, 8,192 tokens against 2,048", "app", memory[8192] / memory[2048], "×", limit=5)

    with app("attention", text_of(8192, folder, seed=0), SMOL) as terminal:
        terminal.wait_for(LEGEND, timeout=600)
        opened = terminal.send("f")
        yield Row("8,192 tokens: the table's first layer", "app", terminal.wait_for("1 of 30", opened) - opened, "s")
        moves = []
        for position in range(8190, 8130, -1):
            pressed = terminal.send("h")
            moves.append(terminal.wait_for(f"token {position} ·", pressed) - pressed)
            time.sleep(0.1)
        assert TABLE_DONE.encode() not in terminal.output(opened)
        yield Row("Key to frame while it fills in", "app", percentile_95(moves), "ms", limit=50)
        yield Row("All its 270 heads", "app", terminal.wait_for(TABLE_DONE, opened, timeout=600) - opened, "s")

        pids = terminal.pids()
        loaded, asked = sum(map(reset_peak_memory, pids)), terminal.send("4s")
        yield Row("Scoring its 8,192 tokens", "app", terminal.wait_for("perplexity", asked, timeout=600) - asked, "s")
        grown = max(sum(map(peak_memory, pids)) - loaded, 1)
        yield Row("The memory that this adds", "app", grown, "MB", "all logits", _ALL_LOGITS_MEGABYTES, 4)
