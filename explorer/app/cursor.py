"""How the cursor moves."""

from explorer.records.tokens import Tokens


def stepped(index: int, steps: int, count: int) -> int:
    """Stops at both ends."""
    return max(0, min(index + steps, count - 1))


def carried_over(position: int, old: Tokens, new: Tokens) -> int | None:
    """The position of the same token after an edit. None where the cursor should follow the text again."""
    if position == old.default_position:
        return None
    before, after = [token.id for token in old.tokens], [token.id for token in new.tokens]
    shortest = min(len(before), len(after))
    same_start = next((at for at in range(shortest) if before[at] != after[at]), shortest)
    same_end = next(
        (at for at in range(shortest - same_start) if before[-1 - at] != after[-1 - at]), shortest - same_start
    )
    if position >= max(same_start, len(before) - same_end):
        return position + len(after) - len(before)
    return min(position, len(after) - 1)
