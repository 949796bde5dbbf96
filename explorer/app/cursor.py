"""How the cursor moves."""

from explorer.records.inputs import shared_start
from explorer.records.tokens import Encoding


def stepped(index: int, steps: int, count: int) -> int:
    """Stops at both ends."""
    return max(0, min(index + steps, count - 1))


def carried_over(position: int, old: Encoding, new: Encoding) -> int | None:
    """The position of the same token after an edit. None where the cursor should follow the text again."""
    return None if position == old.default_position else same_token(position, old, new)


def same_token(position: int, old: Encoding, new: Encoding) -> int:
    before, after = old.input.ids, new.input.ids
    shortest = min(len(before), len(after))
    same_start = shared_start(before, after)
    same_end = next(
        (at for at in range(shortest - same_start) if before[-1 - at] != after[-1 - at]), shortest - same_start
    )
    if position >= max(same_start, len(before) - same_end):
        return position + len(after) - len(before)
    return min(position, len(after) - 1)


def to_whole(encoding: Encoding, position: int) -> int:
    """From a position in what is run, to that among all the text's tokens."""
    for start, end in encoding.cut.spans if encoding.cut else ():
        if position >= start:
            position += end - start
    return position


def to_run(encoding: Encoding, position: int) -> int:
    """The other way. A token that is cut gives the last one before it that isn't."""
    spans = encoding.cut.spans if encoding.cut else ()
    return max(position - sum(min(position + 1, end) - start for start, end in spans if position >= start), 0)
