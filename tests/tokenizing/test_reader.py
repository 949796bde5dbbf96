import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import ByT5Tokenizer

from explorer.errors import MAX_CHARACTERS, ExplorerError
from explorer.tokenizing.provisional import provisional_reader
from explorer.tokenizing.reader import Reader
from explorer.tokenizing.samples import sample_text
from tests.support import tiny

WORDPIECE, BYTE_LEVEL, UNIGRAM = tiny.wordpiece_tokenizer(), tiny.byte_level_tokenizer(), tiny.unigram_tokenizer()
FRAGMENTS = st.sampled_from([" ", "\n", "John", " the", "[MASK]", "</s>", "<|endoftext|>", "é", "안녕", "👩‍👩‍👧"])


def test_the_steps_of_a_wordpiece_text():
    record = Reader(WORDPIECE, None).tokens("Héllo [MASK] SHOPS, 👋")
    assert record.normalised == "hello [MASK] shops, 👋"
    assert [(word.text, word.pieces) for word in record.words] == [
        ("hello", ["hello"]),
        ("[MASK]", ["[MASK]"]),
        ("shops", ["shop", "##s"]),
        (",", [","]),
        ("👋", ["[UNK]"]),
    ]
    assert [(token.piece, token.start, token.end, token.special) for token in record.tokens] == [
        ("[CLS]", 0, 0, True),
        ("hello", 0, 5, False),
        ("[MASK]", 6, 12, True),
        ("shop", 13, 17, False),
        ("##s", 17, 18, False),
        (",", 18, 19, False),
        ("[UNK]", 20, 21, False),
        ("[SEP]", 0, 0, True),
    ]
    assert record.default_position == 2


def test_a_token_is_traced_through_a_normaliser_that_changes_the_length():
    record = Reader(UNIGRAM, None).tokens("ﬁﬁ John")
    john = next(token for token in record.tokens if token.piece == "▁John")
    assert record.text[john.start : john.end] == " John"
    assert (record.normalised, john.normalised_span) == ("fifi John", (4, 9))
    assert record.decoded[slice(*john.decoded_span)] == " John"


def test_parts_of_a_character_show_as_bytes_and_point_at_it():
    record = Reader(BYTE_LEVEL, None).tokens("a👋")
    assert [token.label for token in record.tokens] == ["a", "‹F0›", "‹9F›", "‹91›", "‹8B›"]
    assert {record.decoded[slice(*token.decoded_span)] for token in record.tokens[1:]} == {"👋"}


@pytest.mark.parametrize("tokenizer", [WORDPIECE, BYTE_LEVEL, UNIGRAM], ids=["wordpiece", "bytes", "unigram"])
@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(text=st.lists(FRAGMENTS | st.text(min_size=1, max_size=4), min_size=1, max_size=8).map("".join))
def test_the_steps_end_in_transformers_ids(tokenizer, text):
    record = Reader(tokenizer, None).tokens(text)
    assert [token.id for token in record.tokens] == tokenizer(text)["input_ids"]
    pieces = [piece for word in record.words for piece in word.pieces]
    assert pieces == [token.piece for token in record.tokens if not token.added]
    assert record.notes == ()


@pytest.mark.parametrize("tokenizer", [WORDPIECE, BYTE_LEVEL, UNIGRAM], ids=["wordpiece", "bytes", "unigram"])
@pytest.mark.parametrize("limit", range(3, 13))
def test_a_cut_keeps_what_transformers_would(tokenizer, limit):
    record = Reader(tokenizer, limit).tokens(tiny.SENTENCE, "cut")
    whole = tokenizer(tiny.SENTENCE)["input_ids"]
    expected = tokenizer(tiny.SENTENCE, truncation=True, max_length=limit)["input_ids"]
    assert list(record.run_id.ids) == expected
    assert record.cut.tokens == len(whole) - limit
    (note,) = record.notes
    assert note.endswith(f"at most {limit}. The last {len(whole) - limit} are left out.")


def test_a_tokenizer_without_a_rust_backend_still_gives_ids():
    record = Reader(ByT5Tokenizer(), None).tokens("hi")
    assert (record.run_id.ids, record.decoded) == ((107, 108, 1), "hi</s>")
    assert "doesn't expose" in record.notes[0]


@pytest.mark.parametrize(
    ("text", "message"), [("", "empty"), ("a" * (MAX_CHARACTERS + 1), "limit")], ids=["none", "huge"]
)
def test_a_text_of_impossible_size_is_refused(text, message):
    with pytest.raises(ExplorerError, match=message):
        Reader(WORDPIECE, None).tokens(text)


def test_provisional_tokens_ignore_saved_padding_and_truncation(tmp_path):
    backend = tiny.wordpiece_tokenizer().backend_tokenizer
    backend.enable_truncation(4)
    backend.enable_padding(length=40)
    backend.save(str(tmp_path / "tokenizer.json"))
    record = provisional_reader(tmp_path).tokens(tiny.SENTENCE)
    assert list(record.run_id.ids) == WORDPIECE(tiny.SENTENCE)["input_ids"]
    assert record.provisional


def test_the_sample_uses_the_models_own_mask_token():
    tokenizer = tiny.byte_level_tokenizer()
    tokenizer.add_special_tokens({"mask_token": "<hidden>"})
    assert sample_text(Reader(tokenizer, None), masked=True) == "The capital of France is <hidden>."
    assert sample_text(Reader(tokenizer, None), masked=False) == tiny.SENTENCE


def test_a_korean_vocabulary_gets_a_korean_sample():
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "나는", "밥을", "먹었다", "."]
    tokenizer = type(WORDPIECE)(vocab={piece: id for id, piece in enumerate(pieces)}, do_lower_case=False)
    assert sample_text(Reader(tokenizer, None), masked=True) == "나는 [MASK] 밥을 먹었다."
