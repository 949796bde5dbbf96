"""Replays a record's steps independently, to see where they end."""

from hypothesis import assume
from hypothesis import strategies as st

from explorer.records.inputs import Prompt
from tests.support import tiny

_FRAGMENTS = [
    " ",
    "  ",
    "\n",
    "\t",
    "John",
    " the",
    "shops",
    "[MASK]",
    "</s>",
    "<|endoftext|>",
    "é",
    "안녕",
    "中文",
    "👩‍👩‍👧",
]
ANY_TEXT = st.lists(st.sampled_from(_FRAGMENTS) | st.text(min_size=1, max_size=4), min_size=1, max_size=8).map("".join)


def assert_steps_end_in_the_real_ids(reader, text):
    tokenizer = reader.hf
    expected = tokenizer(text)["input_ids"]
    assume(expected)
    record = tiny.steps(reader, Prompt(text))
    assert record.input_ids == expected
    pieces = [piece for word in record.words for piece in _after_steps(word, tokenizer)]
    assert tokenizer.convert_tokens_to_ids(pieces) == tokenizer(text, add_special_tokens=False)["input_ids"]
    assert not any("aren't shown" in note for note in record.notes)


def _after_steps(word, tokenizer):
    if word.symbols:
        parts = dict.fromkeys(range(len(word.symbols)))
        for merge in word.merges:
            assert parts.pop(merge.joint) in (None, merge.right)
            assert parts[merge.start] in (None, merge.left)
            parts[merge.start] = merge.left + merge.right
        # A symbol that no merge touched is only known by its label, so there the real piece stands.
        return [part or piece for part, piece in zip(parts.values(), word.pieces, strict=True)]
    if word.tries is not None:
        worked = word.tries and word.tries[-1].found
        return [attempt.piece for attempt in word.tries if attempt.found] if worked else [tokenizer.unk_token]
    assert len(word.scores) == len(word.pieces) if word.scores else word.pieces[0] in tokenizer.get_added_vocab()
    return word.pieces
