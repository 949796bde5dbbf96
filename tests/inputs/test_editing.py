import pytest

from explorer.inputs.editing import with_token
from explorer.inputs.tokenizer import Tokenizer
from explorer.records.inputs import Prompt
from tests.support import tiny

READERS = {
    name: Tokenizer(getattr(tiny, f"{name}_tokenizer")(), None)
    for name in ("wordpiece", "byte_level", "unigram", "suffix", "fallback", "chat")
}


def edited(name, prompt, position, piece):
    reader = READERS[name]
    return with_token(reader, prompt, position, reader.hf.convert_tokens_to_ids(piece)).prompt


@pytest.mark.parametrize(
    ("name", "before", "position", "piece", "after"),
    [
        ("wordpiece", Prompt("John GAVE the bag."), 2, "[MASK]", Prompt("John [MASK] the bag.")),
        ("wordpiece", Prompt("the shop [MASK]"), 3, "##s", Prompt("the shops")),
        ("wordpiece", Prompt("Hello", pair="My [MASK]"), 4, "dog", Prompt("Hello", pair="My dog")),
        ("byte_level", Prompt("When John"), 2, "Ġwent", Prompt("When John went")),
        ("byte_level", Prompt("When John went"), 1, "ĠMary", Prompt("When Mary went")),
        ("wordpiece", Prompt("John gave"), 1, "[MASK]", Prompt("[MASK] gave")),
        (
            "chat",
            Prompt('[ {"role": "user", "content": "When John went"} ]', "messages"),
            7,
            "ĠMary",
            Prompt('[ {"role": "user", "content": "When Mary went"} ]', "messages"),
        ),
        ("suffix", Prompt("John gave"), 2, "the</w>", Prompt("John gave the")),
    ],
)
def test_a_token_is_written_as_a_person_would_type_it(name, before, position, piece, after):
    assert edited(name, before, position, piece) == after


@pytest.mark.parametrize("name", READERS)
def test_any_token_anywhere_leaves_the_others_as_they_are(name):
    reader, prompt = READERS[name], Prompt("John went  to the shops, 안", "chat" if name == "chat" else "text")
    ids = reader.read(prompt).input.ids
    for position in range(len(ids) + 1):
        for id in range(position % 7, len(reader.hf), 7):
            new = reader.read(with_token(reader, prompt, position, id).prompt).input.ids
            assert new == (*ids[:position], id, *ids[position + 1 :])


def test_generated_ids_stay_ids_and_a_branch_drops_those_after_it():
    reader = READERS["byte_level"]
    letters = tuple(reader.hf.convert_tokens_to_ids(list("John")))
    prompt = Prompt("When", continuation=letters)
    assert reader.read(prompt).input.ids[1:] == letters
    assert with_token(reader, prompt, 3, 9).prompt == Prompt("When", continuation=(*letters[:2], 9))
