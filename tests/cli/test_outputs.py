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
