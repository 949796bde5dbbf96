import json

import pytest

from tests.support import tiny
from tests.support.programs import as_json, command, refusal
from tests.support.tiny import SENTENCE


def test_generate_json_has_the_sampled_steps(folder_of):
    record = as_json("generate", folder_of("gpt2"), SENTENCE, "--max-new-tokens", 4, "--top-p", 0.9, "--seed", 2)
    expected = tiny.load("gpt2").run(SENTENCE).generate(4, top_p=0.9, seed=2)
    assert (record["text"], record["stop_reason"], record["sampling"]["temperature"]) == (expected.text, "length", 1)
    assert [step["id"] for step in record["steps"]] == list(expected.ids)
    assert all({"text", "probability"} <= step.keys() and len(step["candidates"]) == 10 for step in record["steps"])


def test_score_and_lens_print_their_figures(folder_of):
    run = tiny.load("gpt2").run(SENTENCE)
    scores, last = run.score(), run.predict().positions[0].candidates[0]
    printed = command("score", folder_of("gpt2"), SENTENCE, "--track", " Mary").stdout
    assert f"loss {scores.loss:.4f}" in printed and f"{scores.surprisal[3]:.4f}" in printed
    printed = command("lens", folder_of("gpt2"), SENTENCE).stdout
    assert "the last row is the real output" in printed and f"{last.probability:.4f}" in printed


@pytest.mark.parametrize(
    ("option", "value", "cause"), [("--top-p", 2, "Top-p is 2"), ("--max-new-tokens", 10**9, "1 to 100,000")]
)
def test_bad_settings_are_refused_before_the_model_is_looked_for(option, value, cause):
    assert cause in refusal("generate", "./nowhere", "text", option, value)


def test_causes_over_a_file_of_prompts_as_windows_saves_it(folder_of, tmp_path):
    prompts = [{"text": SENTENCE, "versus": " John"}, {"text": "Hello, my dog is", "target": None}]
    (path := tmp_path / "prompts.jsonl").write_bytes("\r\n\r\n".join(map(json.dumps, prompts)).encode("utf-8-sig"))
    record = as_json(
        "causes",
        folder_of("gpt2"),
        "--prompts",
        path,
        "--method",
        "ablation",
        "--target",
        " Mary",
        "--ablate",
        "0.1",
        "--metric",
        "logit",
    )
    runs = (tiny.load("gpt2").run(prompt["text"], ablate="0.1") for prompt in prompts)
    values = [
        run.causes("ablation", target=" Mary", versus=versus, metric="logit").effects[0].value
        for run, versus in zip(runs, (" John", None), strict=True)
    ]
    first, second = record["effects"][:2]
    assert (first["part"], first["layer"], first["head"], first["position"]) == ("head", 0, 0, None)
    assert (first["value"], second["value"]) == pytest.approx((sum(values) / 2, 0), abs=1e-5)
    path.write_text('{"text": "a"}\n{"text": "b",}')
    assert "Line 2 of" in refusal("causes", folder_of("gpt2"), "--prompts", path)


def test_causes_gives_only_the_estimate_when_asked(folder_of):
    record = as_json("causes", folder_of("gpt2"), SENTENCE, "--estimate")
    expected = tiny.load("gpt2").run(SENTENCE).causes("ablation", estimate=True).effects
    assert [one["value"] for one in record["effects"]] == pytest.approx([one.value for one in expected], abs=1e-5)
    assert record["is_estimate"] and "--estimate" in record["provenance"]["command"]


def test_compare_prints_every_page_and_its_json(folder_of, tmp_path):
    other = tiny.save(tmp_path, "gpt2", layer_norm_epsilon=0.5)
    record = as_json("compare", folder_of("gpt2"), other)
    assert [(setting["key"], setting["a"], setting["b"]) for setting in record["config"]] == [
        ("layer_norm_epsilon", 1e-5, 0.5)
    ]
    assert {tensor["relative_change"] for tensor in record["tensors"]} == {0}
    printed = command("compare", folder_of("gpt2"), other, SENTENCE).stdout
    assert all(title in printed for title in ("parameters by part", "lined up", "1 − cosine", "predictions that moved"))
