"""Outside text and numbers, made safe and readable. All text that we didn't write goes through `visible`."""

import math
import re
import unicodedata

from rich.cells import cell_len

_WHITESPACE = {" ": "·", "\n": "↵", "\t": "→"}
# Terminals disagree on how wide an emoji is with a variation selector or a skin tone.
_UNEVEN = re.compile("[\ufe0f\U0001f3fb-\U0001f3ff]")


def visible(text: str, spaces: bool = False) -> str:
    """Nothing in the result can command a terminal or hide. With `spaces`, spaces show as dots."""
    if not text.isprintable():
        text = "".join(character if character.isprintable() else _name(character) for character in text)
    if not text.isascii():
        text = _UNEVEN.sub(lambda found: _name(found[0]), text)
    return text.replace(" ", _WHITESPACE[" "]) if spaces else text


def token(label: str) -> str:
    """A token's label. One that starts with a combining mark gets a ring to sit on."""
    shown = visible(label, spaces=True) or "∅"
    return f"◌{shown}" if cell_len(shown[0]) == 0 or unicodedata.category(shown[0]).startswith("M") else shown


def control_picture(character: str) -> str | None:
    """A one-cell symbol for an ASCII control character, such as ␛."""
    return chr(0x2400 + ord(character)) if character < " " else "␡" if character == "\x7f" else None


def _name(character: str) -> str:
    return _WHITESPACE.get(character) or control_picture(character) or f"‹U+{ord(character):04X}›"


def count(number: int) -> str:
    """124,439,808 as 124M."""
    for size, suffix in ((10**12, "T"), (10**9, "B"), (10**6, "M"), (10**3, "K")):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{suffix}"
    return str(number)


def dotted(*parts: str | None) -> str:
    """Facts in a row, without the empty ones."""
    return " · ".join(filter(None, parts))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def byte_size(size: int) -> str:
    for unit, name in ((1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")):
        if size >= unit:
            return f"{size / unit:.{0 if size >= 10 * unit else 1}f} {name}"
    return f"{size} B"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def age(seconds: float) -> str:
    for size, unit in ((86400, "day"), (3600, "hour"), (60, "minute")):
        if seconds >= size:
            return f"{counted(int(seconds // size), unit)} ago"
    return "just now"


def fraction(value: float) -> str:
    """A probability or a weight, in about six cells. One that isn't zero never looks like zero."""
    return f"{value:.0e}" if 0 < value < 0.00005 else f"{value:.4f}" if math.isfinite(value) else str(value)


def signed(value: float) -> str:
    """An effect, in about seven cells. One that isn't zero never looks like zero."""
    return f"{value:+.0e}" if 0 < abs(value) < 0.0005 else f"{value:+.3f}" if value else "0"


def shape(dimensions: tuple[int, ...]) -> str:
    return "×".join(map(str, dimensions)) or "scalar"
