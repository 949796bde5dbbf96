import re

import pytest
from hypothesis import given, settings

from explorer.inputs.tokenizer import Tokenizer
from explorer.records.inputs import Prompt
from tests.support import tiny
from tests.support.steps import ANY_TEXT, assert_steps_end_in_the_real_ids

READERS = {
    name: Tokenizer(getattr(tiny, f"{name}_tokenizer")(), None)
    for name in ("wordpiece", "byte_level", "suffix", "fallback", "unigram")
}


def word_of(kind, text):
    return tiny.steps(READERS[kind], Prompt(text)).words[0]


@pytest.mark.parametrize("kind", READERS)
@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(text=ANY_TEXT)
def test_the_steps_end_in_exactly_autotokenizers_ids(kind, text):
    assert_steps_end_in_the_real_ids(READERS[kind], text)


def test_merges_come_in_the_order_of_their_ranks():
    merges = word_of("fallback", "John the").merges
    assert [(merge.left, merge.right, merge.rank) for merge in merges] == [
        ("▁", "t", 0),
        ("h", "e", 1),
        ("▁t", "he", 2),
        ("o", "h", 3),
        ("▁", "J", 4),
        ("▁J", "oh", 5),
    ]


def test_merged_bytes_name_their_character():
    word = word_of("byte_level", "안녕하세요")
    assert word.symbols[:3] == ["‹안:EC›", "‹안:95›", "‹안:88›"]
    assert not any(re.search("‹[0-9A-F]+›", merge.label) for merge in word.merges)
    assert word.merges[-1].label == "안녕하세요"


def test_wordpiece_says_why_a_word_is_unknown():
    word = word_of("wordpiece", "dog7")
    assert [(attempt.piece, attempt.found) for attempt in word.tries] == [
        ("dog7", False),
        ("dog", True),
        ("##7", False),
    ]
    assert word.remark == "Not even ##7 (U+0037) is in the vocabulary, so the whole word is [UNK]."
    assert "more than 100 characters" in word_of("wordpiece", "a" * 101).remark


def test_unigram_gives_its_pieces_scores():
    word = word_of("unigram", "Johnen")
    assert (word.pieces, word.scores) == (["▁John", "en"], pytest.approx([-1.2, -1.5]))


def test_steps_that_dont_end_in_the_real_pieces_are_not_shown():
    tokenizer = tiny.byte_level_tokenizer()
    tokenizer.backend_tokenizer.model.dropout = 1.0
    record = tiny.steps(Tokenizer(tokenizer, None), Prompt(" John"))
    assert (len(record.tokens), record.words[0].merges) == (5, [])
    assert "aren't shown" in record.notes[0]
