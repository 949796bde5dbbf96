import unicodedata

import pytest
from transformers import ByT5Tokenizer

from explorer.errors import MAX_CHARACTERS, ExplorerError
from explorer.inputs.provisional import provisional_tokenizer
from explorer.inputs.samples import sample_prompt
from explorer.inputs.steps import steps_of
from explorer.inputs.tokenizer import Tokenizer
from explorer.records.inputs import Prompt
from explorer.records.tokens import Counts
from tests.support import tiny

WORDPIECE, BYTE_LEVEL, UNIGRAM = tiny.wordpiece_tokenizer(), tiny.byte_level_tokenizer(), tiny.unigram_tokenizer()


def test_the_steps_of_a_wordpiece_text():
    record = tiny.steps(Tokenizer(WORDPIECE, None), Prompt("Héllo [MASK] SHOPS, 👋"))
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
    assert record.counts == Counts(characters=21, words=5, tokens=8, unknown=1, limit=None)


def test_a_token_is_traced_through_a_normaliser_that_changes_the_length():
    record = tiny.steps(Tokenizer(UNIGRAM, None), Prompt("ﬁﬁ John"))
    john = next(token for token in record.tokens if token.piece == "▁John")
    assert record.text[john.start : john.end] == " John"
    assert (record.normalised, john.normalised_span) == ("fifi John", (4, 9))
    assert record.decoded[slice(*john.decoded_span)] == " John"


def test_parts_of_a_character_show_as_bytes_and_point_at_it():
    record = tiny.steps(Tokenizer(BYTE_LEVEL, None), Prompt("a👋"))
    assert [token.label for token in record.tokens] == ["a", "‹👋:F0›", "‹👋:9F›", "‹👋:91›", "‹👋:8B›"]
    assert {record.decoded[slice(*token.decoded_span)] for token in record.tokens[1:]} == {"👋"}


@pytest.mark.parametrize("tokenizer", [WORDPIECE, BYTE_LEVEL, UNIGRAM], ids=["wordpiece", "bytes", "unigram"])
@pytest.mark.parametrize("limit", range(3, 13))
def test_a_cut_keeps_what_transformers_would(tokenizer, limit):
    record = tiny.steps(Tokenizer(tokenizer, limit), Prompt(tiny.SENTENCE), "cut")
    whole = tokenizer(tiny.SENTENCE)["input_ids"]
    expected = tokenizer(tiny.SENTENCE, truncation=True, max_length=limit)["input_ids"]
    assert record.input_ids == expected
    assert record.cut.tokens == len(whole) - limit
    (note,) = record.notes
    assert note.endswith(f"at most {limit}. The last {len(whole) - limit} are left out.")


def test_a_tokenizer_without_a_rust_backend_still_gives_ids():
    record = tiny.steps(Tokenizer(ByT5Tokenizer(), None), Prompt("hi"))
    assert (record.input_ids, record.decoded) == ([107, 108, 1], "hi</s>")
    assert "doesn't expose" in record.notes[0]


@pytest.mark.parametrize(
    ("text", "message"), [("", "empty"), ("a" * (MAX_CHARACTERS + 1), "limit")], ids=["none", "huge"]
)
def test_a_text_of_impossible_size_is_refused(text, message):
    with pytest.raises(ExplorerError, match=message):
        tiny.steps(Tokenizer(WORDPIECE, None), Prompt(text))


def test_provisional_tokens_ignore_saved_padding_and_truncation(tmp_path):
    backend = tiny.wordpiece_tokenizer().backend_tokenizer
    backend.enable_truncation(4)
    backend.enable_padding(length=40)
    backend.save(str(tmp_path / "tokenizer.json"))
    record = tiny.steps(provisional_tokenizer(tmp_path), Prompt(tiny.SENTENCE))
    assert record.input_ids == WORDPIECE(tiny.SENTENCE)["input_ids"]
    assert record.provisional


def test_the_sample_uses_the_models_own_mask_token():
    tokenizer = tiny.byte_level_tokenizer()
    tokenizer.add_special_tokens({"mask_token": "<hidden>"})
    assert sample_prompt(Tokenizer(tokenizer, None), "fill-mask").text == "The capital of France is <hidden>."
    assert sample_prompt(Tokenizer(tokenizer, None), "next-token").text == tiny.SENTENCE


def test_a_korean_vocabulary_gets_a_korean_sample():
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "나는", "밥을", "먹었다", "."]
    tokenizer = type(WORDPIECE)(vocab={piece: id for id, piece in enumerate(pieces)}, do_lower_case=False)
    assert sample_prompt(Tokenizer(tokenizer, None), "fill-mask").text == "나는 [MASK] 밥을 먹었다."


def test_what_the_normaliser_and_the_decoder_changed_is_marked():
    record = tiny.steps(Tokenizer(WORDPIECE, None), Prompt("Héllo  dog\u200b, x"))
    assert record.normalised == "hello  dog, x"
    assert record.normalised_changes == [(0, 1), (1, 2), (10, 10)]
    assert [record.decoded[start:end] for start, end in record.decoded_changes] == [
        "[CLS] ",
        "h",
        "e",
        "",
        "",
        " [SEP]",
    ]


def test_decomposed_hangul_is_explained_and_not_repaired():
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "안녕"]
    reader = Tokenizer(type(WORDPIECE)(vocab={piece: id for id, piece in enumerate(pieces)}, do_lower_case=False), None)
    composed, decomposed = (tiny.steps(reader, Prompt(unicodedata.normalize(form, "안녕"))) for form in ("NFC", "NFD"))
    assert (composed.input_ids, composed.notes, decomposed.input_ids) == ([2, 5, 3], (), [2, 1, 3])
    assert "decomposed Hangul" in decomposed.notes[0]


def test_a_byte_tokenizer_names_the_character_of_each_byte():
    assert Tokenizer(ByT5Tokenizer(), None).read(Prompt("é")).labels == ["‹é:C3›", "‹é:A9›", "</s>"]


@pytest.mark.parametrize("tokenizer", [WORDPIECE, BYTE_LEVEL, UNIGRAM], ids=["wordpiece", "bytes", "unigram"])
def test_a_stretch_of_a_long_text_has_the_whole_texts_tokens_and_words(tokenizer):
    reader, prompt = Tokenizer(tokenizer, 20), Prompt("Shops  gave 안녕, xylophones.\n" * 30)
    whole, part = tiny.steps(reader, prompt, "keep"), steps_of(reader).stretch(reader.read(prompt, "cut"), 103, 140)
    assert part.first <= 103 < 140 <= part.first + len(part.tokens) < 170
    for token, same in zip(part.tokens, whole.tokens[part.first :], strict=False):
        assert (token.id, token.start, token.label) == (same.id, same.start, same.label)
        assert part.words[token.word].pieces == whole.words[same.word].pieces
        assert part.text[slice(*token.source_span)] == prompt.text[token.start : token.end]


def test_hangul_that_is_unknown_in_either_form_gets_no_advice():
    assert tiny.steps(Tokenizer(WORDPIECE, None), Prompt(unicodedata.normalize("NFD", "한"))).notes == ()


def test_a_lone_word_marker_doesnt_derail_the_trace():
    record = tiny.steps(Tokenizer(UNIGRAM, None), Prompt("<to> a"))
    assert [record.decoded[start:end] for start, end in record.decoded_changes] == ["unk>", "<unk", "</s>"]


def test_part_of_a_very_long_word_says_that_it_is_a_part():
    reader = Tokenizer(BYTE_LEVEL, None)
    remarks = [steps_of(reader).inside_word(reader.read(Prompt("xq" * length)), 5).word.remark for length in (20, 400)]
    assert remarks[0] is None
    assert "only its part" in remarks[1]
