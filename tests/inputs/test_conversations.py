"""Conversations as other programs write them, through templates that read different shapes."""

import json

import pytest

from explorer import ExplorerError
from explorer.inputs.tokenizer import Tokenizer
from explorer.records.inputs import Prompt
from tests.support import tiny

REPLY = "{% if add_generation_prompt %}<|end|>assistant:{% endif %}"
STRINGS = "{% for m in messages %}{{ m.role }}:{{ m.content | trim }};{% endfor %}" + REPLY
JOINING = "{% for m in messages %}{{ m.role + ':' + m.content }};{% endfor %}" + REPLY
PARTS = "{% for m in messages %}{{ m.role }}:{% for p in m.content %}{{ p.text }}{% endfor %};{% endfor %}" + REPLY
TOOLS = (
    "{% for t in tools or [] %}{{ t.function.name }}{{ t.function.parameters | tojson }};{% endfor %}"
    "{% for m in messages %}{{ m.role }}:{{ m.content }}"
    "{% for c in m.tool_calls or [] %}{{ c.function.name }}{{ c.function.arguments | tojson }}{% endfor %};{% endfor %}"
)
SCHEMA = {"type": "object"}
OPENAI = {
    "messages": [
        {"role": "developer", "content": "Be brief"},
        {"role": "user", "content": [{"type": "text", "text": "Rain?"}]},
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": "1", "type": "function", "function": {"name": "sky", "arguments": '{"at": 9}'}}],
        },
        {"role": "tool", "tool_call_id": "1", "content": "dry"},
    ],
    "tools": [{"type": "function", "function": {"name": "sky", "parameters": SCHEMA}}],
}
ANTHROPIC = {
    "system": [{"type": "text", "text": "Be brief"}],
    "messages": [
        {"role": "user", "content": "Rain?"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "sky", "input": {"at": 9}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "dry"}]},
    ],
    "tools": [{"name": "sky", "input_schema": SCHEMA}],
}


def reader_with(template, limit=None):
    tokenizer = tiny.chat_tokenizer()
    tokenizer.chat_template = template
    return Tokenizer(tokenizer, limit)


def tokens(template, conversation):
    return tiny.steps(reader_with(template), Prompt(json.dumps(conversation), "messages"))


@pytest.mark.parametrize("template", [STRINGS, JOINING, PARTS], ids=["prints", "joins", "wants parts"])
@pytest.mark.parametrize(
    "content", ["Hello", [{"type": "text", "text": "Hello"}], [{"type": "input_text", "text": "Hello"}]]
)
def test_a_string_and_a_list_of_parts_read_alike_in_every_template(template, content):
    record = tokens(template, {"system": "Be brief", "messages": [{"role": "user", "content": content}]})
    assert (record.text, record.notes) == ("system:Be brief;user:Hello;<|end|>assistant:", ())


@pytest.mark.parametrize("conversation", [OPENAI, ANTHROPIC], ids=["OpenAI", "Anthropic"])
def test_tools_and_their_calls_reach_a_template_that_reads_them_and_are_named_otherwise(conversation):
    record = tokens(TOOLS, conversation)
    assert record.text == 'sky{"type": "object"};system:Be brief;user:Rain?;assistant:sky{"at": 9};tool:dry;'
    assert record.notes == ()
    without = tokens(STRINGS, conversation)
    assert "None" not in without.text and 'leaves out "tools", "tool_calls"' in without.notes[0]


def test_an_empty_part_and_a_role_in_capitals_read_as_meant():
    messages = [{"role": "System", "content": [{"type": "text", "text": ""}]}, {"role": "USER ", "content": "Hello"}]
    assert tokens(STRINGS, messages).text == "system:;user:Hello;<|end|>assistant:"


def test_a_parts_other_fields_reach_a_template_that_reads_them():
    template = "{% for p in messages[0].content %}[{{ p.lang }}]{{ p.text }}{% endfor %}"
    assert (
        tokens(template, [{"role": "user", "content": [{"type": "text", "lang": "de", "text": "Hi"}]}]).text == "[de]Hi"
    )


def test_a_message_or_a_field_that_goes_unread_is_named():
    template = "{% for m in messages if m.role != 'system' %}{{ m.content }}{% endfor %}"
    messages = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Hello", "name": "Kim"}]
    first, second = tokens(template, {"model": "any", "messages": messages}).notes
    assert """leaves out the system message 'Be brief', "name",""" in first and "aren't used: model" in second


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"role": "user", "content": [{"type": "image_url"}]}]', "Message 1 has a part of type 'image_url'"),
        ('[{"role": "user", "content": {"text": "Hello"}}]', 'an object as its "content"'),
        ("[" * 100_000, "nested too deeply"),
        ('[{"role": "user", "content": "a", "more": ' + "[" * 500 + "]" * 500 + "}]", "nested too deeply"),
    ],
    ids=["image", "object", "deep", "deep field"],
)
def test_what_cant_be_read_is_refused_by_name(text, message):
    with pytest.raises(ExplorerError, match=message):
        reader_with(STRINGS).read(Prompt(text, "messages"))


@pytest.mark.parametrize("bos", [False, True])
def test_cutting_a_chat_keeps_the_prompt_for_the_reply(bos):
    record = tiny.steps(reader_with(STRINGS, 24), Prompt("John gave the bag to Mary " * 9, "chat", bos=bos), "cut")
    assert len(record.input_ids) == 24 and "before the prompt for the reply" in record.notes[0]
    assert record.decoded.removeprefix("<s>").startswith("user:John") and record.decoded.endswith(";<|end|>assistant:")


def test_a_tools_error_flag_is_named_where_the_template_skips_it():
    failed = {"role": "user", "content": [{"type": "tool_result", "content": "no sky", "is_error": True}]}
    assert '"is_error"' in tokens(STRINGS, [failed]).notes[0]


def test_cutting_a_chat_keeps_a_marker_that_merged_with_the_contents_end():
    reader = reader_with("{{ messages[0].content }}e shops", 12)
    assert tiny.steps(reader, Prompt("John gave the bag to th" * 9, "chat"), "cut").decoded.endswith("e shops")
