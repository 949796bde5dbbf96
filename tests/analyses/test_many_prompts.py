"""Causes over a file or a list of prompts."""

import json
from statistics import fmean

import pytest

import explorer
from tests.support.programs import as_json, command, refusal
from tests.support.tiny import SENTENCE, load

TEXTS = [SENTENCE, "John gave the bag to", "Mary went to"]


def lines(*prompts):
    return "\n".join(map(json.dumps, prompts)).encode()


def test_prompts_of_unequal_length_line_up_at_their_end(folder_of):
    model = load("gpt2")
    record = model.causes("saliency", [{"text": text, "target": " Mary"} for text in TEXTS])
    each = [model.run(text).causes("saliency", target=" Mary").effects for text in TEXTS]
    assert [effect.position for effect in record.effects] == list(range(len(each[0])))
    assert record.effects[-1].value == pytest.approx(fmean(effects[-1].value for effects in each))
    assert (record.labels[-1], record.effects[-1].count, record.effects[0].count) == (" to", 3, 1)
    picture = command(
        "causes",
        folder_of("gpt2"),
        "--method",
        "saliency",
        "--prompts",
        "-",
        stdin=lines(*({"text": text} for text in TEXTS)),
    )
    assert "sd prompts" in picture.stdout and "lined up at their last token" in picture.stderr


def test_a_position_that_is_given_stays_one_column(folder_of):
    options = "--method", "saliency", "--position", "1", "--prompts", "-"
    effects = as_json("causes", folder_of("gpt2"), *options, stdin=lines(*({"text": text} for text in TEXTS)))[
        "effects"
    ]
    assert [(one["position"], one["count"]) for one in effects if one["value"]] == [(0, 3), (1, 3)]


def test_a_bare_number_in_a_file_is_refused_and_an_id_is_taken(folder_of):
    arguments = "causes", folder_of("gpt2"), "--prompts", "-"
    assert '"7" or " 7" for the text, and "id:7"' in refusal(*arguments, stdin=lines({"text": "3 + 4 =", "target": 7}))
    by_id = as_json(*arguments, stdin=lines({"text": "3 + 4 =", "target": "id:7"}))
    assert by_id["metric"] == pytest.approx(load("gpt2").causes("direct", [{"text": "3 + 4 =", "target": 7}]).metric)


@pytest.mark.parametrize(
    ("family", "method", "last", "message"),
    [
        ("gpt2", "direct", {"target": "two words"}, "isn't one token"),
        ("gpt2", "direct", {"target": 400}, "no id 400"),
        ("gpt2", "direct", {"text": "the " * 99}, "takes at most 64"),
        ("gpt2", "direct", {"versus": " John"}, "would mix two metrics"),
        ("gpt2", "patching", {"baseline": "John"}, "as many tokens"),
        ("bert", "ablation", {"text": "john gave"}, "no mask to fill"),
    ],
)
def test_a_mistake_in_the_last_prompt_is_found_before_any_is_run(family, method, last, message):
    model, passes = load(family), []
    model.hf.register_forward_hook(lambda *_: passes.append(1))
    good = {"text": "john [MASK] to", "baseline": "john [MASK] the"}
    with pytest.raises(explorer.ExplorerError, match=f"(?=.*Prompt 2\\b).*{message}"):
        model.causes(method, [good, good, good | last])
    assert not passes


def test_a_share_recovered_is_of_the_prompts_that_have_that_cell():
    model = load("gpt2")
    prompts = [{"text": "Mary gave the bag to", "baseline": "John gave the bag to"}, {"text": "a b", "baseline": "c b"}]
    prompts[0] = {key: f" {text}" for key, text in prompts[0].items()}
    mean, alone = (
        model.causes("patching", prompts),
        model.run(prompts[0]["text"]).causes(baseline=prompts[0]["baseline"]),
    )
    cells = [[one.recovered for one in record.effects if one.position == 0] for record in (mean, alone)]
    assert cells[0] == pytest.approx(cells[1])


def test_a_classifiers_first_token_stays_one_column():
    model = load("bert", head="BertForSequenceClassification")
    record = model.causes("saliency", [{"text": "john"}, {"text": "john gave the bag"}])
    assert [effect.count for effect in record.effects] == [2, 1, 1, 1, 2, 2]
    assert record.labels == ["[CLS]", "john", "gave", "the", "…", "[SEP]"]


def test_baselines_alone_dont_choose_patching_and_are_named_as_unused():
    prompts = [{"text": "John gave the bag to", "baseline": "Mary gave the bag to"}]
    record = load("gpt2").causes(None, prompts)
    assert record.method == "direct" and "baselines aren't used" in record.notes[0]
    assert load("gpt2").causes(None, prompts, parts="heads").method == "patching"
