"""The last word of a 1,024-token text is changed: time to the last layer's attention."""

import sys
from statistics import median

from benchmarks.long_text import in_script
from benchmarks.report import Row
from benchmarks.workload import LEGEND, app, text_of

_WORDS = ("cat", "dog", "house", "river", "stone", "light", "paper", "horse", "bread")
_WORK = "Its last word changed, to attention"


def rows(folder, peers, repeats):
    text = text_of(1024, folder, seed=0)
    words = [_WORDS[index % len(_WORDS)] for index in range(repeats + 1)]
    texts = [f"{text.rpartition(' ')[0]} {word}" for word in words]
    plain, _ = in_script(sys.executable, "plain", texts[1:])
    yield Row(_WORK, "app", _in_app(text, words), "s", "plain", plain, 20)
    yield Row(
        _WORK, "Python", in_script(sys.executable, "our edits", texts[1:], first=text)[0], "s", "plain", plain, 20
    )


def _in_app(text, words):
    """From the key that deletes the old word, with the new one pasted at once."""
    seconds = []
    with app("attention", text) as terminal:
        terminal.wait_for(LEGEND)
        terminal.send("i")
        for word in words:
            terminal.settle(1)
            edited = terminal.send(f"\x17\x1b[200~{word}\x1b[201~")
            terminal.settle(1)
            screen = terminal.screen()
            assert f"where ·{word} looks" in screen and "1,024 tokens" in screen and "earlier text" not in screen
            seconds.append(terminal.chunks[-1][0] - edited)
    return median(seconds[1:])
