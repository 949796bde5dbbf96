"""Lining a text up with its normalised or decoded form."""

from collections.abc import Iterable
from os.path import commonprefix

from explorer.records.inputs import Span

_LONGEST_GAP = 8


def find_in_order(parts: Iterable[str | None], text: str) -> list[Span]:
    """Where each part stands in a text made of them, give or take spaces. None repeats the part before."""
    spans: list[Span] = []
    cursor = skipped = 0
    for part in parts:
        if part is None:
            spans.append(spans[-1])
            continue
        if not text.startswith(part, cursor):
            part = part.strip(" ▁") or "▁" * len(part)
        start = text.find(part, cursor, cursor + skipped + len(part) + _LONGEST_GAP) if part else -1
        if start < 0:
            skipped += len(part)
            spans.append((cursor, cursor))
        else:
            cursor, skipped = start + len(part), 0
            spans.append((start, cursor))
    return spans


def changes(before: str, after: str, anchors: Iterable[tuple[Span, Span]]) -> list[Span]:
    """Where `after` differs, given spans that correspond. An empty span marks something removed."""
    found: list[Span] = []
    old = new = 0

    def compare_up_to(old_end: int, new_end: int) -> None:
        nonlocal old, new
        was, now = before[old:old_end], after[new:new_end]
        if was != now and len(was) == len(now):
            found.extend((new + at, new + at + 1) for at in range(len(now)) if was[at] != now[at])
        elif was != now:
            head = len(commonprefix([was, now]))  # noqa: RUF071 - characters, not paths
            tail = len(commonprefix([was[head:][::-1], now[head:][::-1]]))  # noqa: RUF071
            found.append((new + head, new_end - tail))
        old, new = old_end, new_end

    for (old_start, old_end), (new_start, new_end) in anchors if before != after else ():
        if old <= old_start < old_end and new <= new_start < new_end:
            # A token's span may hold its leading space on one side only.
            while old_start < old_end - 1 and before[old_start] == " ":
                old_start += 1
            while new_start < new_end - 1 and after[new_start] == " ":
                new_start += 1
            compare_up_to(old_start, new_start)
            compare_up_to(old_end, new_end)
    compare_up_to(len(before), len(after))
    return found
