"""Which tokens belong to the word before them."""

from collections.abc import Sequence

_GOES_ON, _ENDS = "##", "</w>"


def within_words(
    ids: Sequence[int], labels: list[str], special: frozenset[int], numbers: list[int | None] | None
) -> tuple[int, ...]:
    """`numbers` has each token's word as the tokenizer split the text, where there was a text."""
    if numbers is not None:
        joined = [at for at in range(1, len(ids)) if numbers[at] is not None and numbers[at] == numbers[at - 1]]
        # Some tokenizers take a whole text as one word, so a space always begins another.
        return tuple(at for at in joined if not _after_space(labels, at))
    if any(label.endswith(_ENDS) for label in labels):
        joined = [at for at in range(1, len(ids)) if not labels[at - 1].endswith(_ENDS)]
    elif any(label[:1].isspace() for label in labels):
        joined = [at for at in range(1, len(ids)) if not _after_space(labels, at)]
    else:
        joined = [at for at in range(1, len(ids)) if labels[at].startswith(_GOES_ON)]
    return tuple(at for at in joined if ids[at] not in special and ids[at - 1] not in special)


def _after_space(labels: list[str], at: int) -> bool:
    return labels[at][:1].isspace() or labels[at - 1].endswith("\n")
