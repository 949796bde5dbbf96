"""Copies to the clipboard of the machine that the user sits at, through the terminal (OSC 52)."""

import os
import subprocess
from base64 import b64encode
from contextlib import suppress

from explorer.drawing.lines import Line

MOST_BYTES = 74_000
"""Terminals drop a longer request without a word."""

_SCREEN_PIECE = 76


def sequence_for(text: str) -> str:
    sequence = f"\x1b]52;c;{b64encode(text.encode()).decode()}\x07"
    if "STY" not in os.environ:
        return sequence
    # GNU screen passes on only what is wrapped for it, in short pieces.
    return "".join(f"\x1bP{sequence[at : at + _SCREEN_PIECE]}\x1b\\" for at in range(0, len(sequence), _SCREEN_PIECE))


def give_to_tmux(text: str) -> None:
    """By default tmux ignores a program's request, and makes one itself for its own buffers."""
    if "TMUX" in os.environ:
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(["tmux", "load-buffer", "-w", "-"], input=text.encode(), capture_output=True, timeout=2)


def as_text(panel: list[Line]) -> str:
    """Without its frame."""
    lines = ("".join(segment.text for segment in line) for line in panel)
    inside = (line[2:].rstrip("│ ") if line.startswith("│") else line.strip("╭╮╰╯─ ") for line in lines)
    return "\n".join(filter(None, inside))
