import subprocess

import numpy as np
import pytest

from tests.support import tiny
from tests.support.programs import EXPLORER, as_json, command, refusal
from tests.support.tiny import SENTENCE

LONG = " ".join([SENTENCE] * 6)


def test_tree_json(folder_of):
    tree, hf = as_json("tree", folder_of("bert")), tiny.model("bert")
    assert (tree["architecture"], tree["parameters"], tree["notes"]) == ("BertForMaskedLM", hf.num_parameters(), [])
    expected = [{"name": name, "shape": list(p.shape), "dtype": "float32"} for name, p in hf.named_parameters()]
    assert [{key: tensor[key] for key in ("name", "shape", "dtype")} for tensor in tree["tensors"]] == expected


def test_the_stored_tree_doesnt_import_torch(folder_of):
    done = command("tree", folder_of("gpt2"), "--stored", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "c_attn" in done.stdout
    assert "safetensors" in imported
    assert "torch" not in imported


def test_tokens_json(folder_of):
    record = as_json("tokens", folder_of("bert"), "Shops")
    tries = [{"piece": "shops", "found": False}, {"piece": "shop", "found": True}, {"piece": "##s", "found": True}]
    assert record["words"] == [{"text": "shops", "pieces": ["shop", "##s"], "tries": tries}]
    assert record["decoded"] == "[CLS] shops [SEP]"
    assert record["tokens"][2].items() >= {"piece": "##s", "start": 4, "end": 5, "special": False}.items()


def test_a_pair_ids_and_the_special_token_options_reach_the_model(folder_of):
    def keys(family, *arguments):
        return " ".join(as_json("attention", folder_of(family), *arguments, "--position", 0)["keys"])

    assert keys("bert", "john", "--pair", "mary") == "[CLS] john [SEP] mary [SEP]"
    assert keys("bert", "john", "--no-special-tokens") == "john"
    assert keys("bert", "--ids", "2, 6") == "[CLS] john"


def test_a_conversation_is_read_from_a_file(tmp_path):
    tiny.chat_tokenizer().save_pretrained(tiny.save(tmp_path, "llama"))
    (tmp_path / "chat.json").write_bytes('\ufeff[{"role": "user",\r\n "content": "안녕"}]\r\n'.encode())
    expected = "<s>user:안녕<|end|>assistant:"
    assert as_json("tokens", tmp_path, "--messages", tmp_path / "chat.json")["decoded"] == expected
    assert as_json("tokens", tmp_path, "안녕", "--chat", "--bos")["decoded"] == expected


def test_the_printed_tokens_have_the_words_steps_and_on_request_the_embedding(folder_of):
    printed = command("tokens", folder_of("albert"), "shops", "--position", 1, "--embedding").stdout
    for part in ("inside shops", "✗ not in it", "projected", "nearest in the vocabulary"):
        assert part in printed


def test_attention_json(folder_of):
    arguments = ("attention", folder_of("gpt2"), SENTENCE, "--layer", 2, "--head", 1)
    expected = tiny.reference("gpt2", SENTENCE).attentions[2][0, 1]
    whole, row = as_json(*arguments), as_json(*arguments, "--position", 3)
    np.testing.assert_allclose(whole["weights"], expected, atol=1e-5)
    np.testing.assert_allclose(row["weights"], expected[3:4], atol=1e-5)
    assert ("".join(whole["queries"]), "".join(row["keys"]), row["queries"]) == (SENTENCE, SENTENCE, [" Mary"])


def test_predict_json(folder_of):
    record = as_json("predict", folder_of("gpt2"), SENTENCE)
    best = tiny.reference("gpt2", SENTENCE).logits[0, -1].softmax(-1).topk(10)
    (position,) = record["positions"]
    assert (record["task"], position["position"]) == ("next-token", 13)
    assert [candidate["id"] for candidate in position["candidates"]] == best.indices.tolist()


def test_without_a_terminal_the_app_prints_every_view(folder_of):
    done = command(folder_of("bert"))
    assert done.returncode == 0
    for part in ("BertForMaskedLM", "input_ids", "where [MASK] looks", "what stands at [MASK]"):
        assert part in done.stdout
    assert "\x1b" not in done.stdout


def test_attention_between_words_and_towards_a_key(folder_of):
    arguments = ("attention", folder_of("bert"), "the shops")
    words = as_json(*arguments, "--words")
    assert words["queries"] == words["keys"] == ["[CLS]", "the", "shops", "[SEP]"]
    np.testing.assert_allclose(np.sum(words["weights"], axis=1), 1, atol=1e-5)
    assert "what looks at the" in command(*arguments, "--key", 1, "--mean").stdout


def test_cross_attention_and_its_arithmetic(folder_of):
    arguments = ("attention", folder_of("t5"), "When John", "--kind", "cross", "--decoder-text", "When Mary went")
    record = as_json(*arguments)
    assert (record["queries"], record["keys"]) == (["<|endoftext|>", "When", " Mary"], ["When", " John"])
    assert f"{max(record['weights'][-1]):.4f}" in command(*arguments, "--arithmetic").stdout


def test_heads_json_and_table(folder_of):
    arguments = ("heads", folder_of("gpt2"), SENTENCE)
    heads = as_json(*arguments)["heads"]
    expected = tiny.reference("gpt2", SENTENCE).attentions[1][0, 2]
    assert (heads[6]["layer"], heads[6]["head"]) == (1, 2)
    assert heads[6]["previous_token"] == pytest.approx(float(expected.diagonal(-1).mean()), abs=1e-5)
    best = max(heads, key=lambda head: head["induction"])
    assert f"{best['layer']}.{best['head']} " in command(*arguments, "--sort", "induction").stdout.splitlines()[2]


def test_the_overview_says_why_a_view_is_missing(folder_of):
    done = command(folder_of("mamba"))
    assert done.returncode == 0
    assert "Attention isn't available" in done.stdout
    assert "next token after" in done.stdout


def test_a_long_text_is_refused_unless_truncated(folder_of):
    assert "at most 64" in refusal("predict", folder_of("gpt2"), LONG)
    record = as_json("predict", folder_of("gpt2"), LONG, "--truncate")
    assert record["positions"][0]["position"] == 63
    assert "left out" in record["notes"][0]


def test_tokens_shows_all_of_a_long_text_and_says_that_it_wouldnt_fit(folder_of):
    record = as_json("tokens", folder_of("gpt2"), LONG)
    assert record["decoded"] == LONG
    assert "at most 64" in record["notes"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("predict", ""), "The text is empty"),
        (("predict",), "There is no text"),
        (("predict", "John", "--file", "text.txt"), "Give one of them"),
        (("predict", "--file", "missing.txt"), "Can't read missing.txt"),
        (("predict", "caf\udce9"), "isn't UTF-8"),
        (("attention", "John", "--layer", 3), "There is no layer 3"),
        (("attention", "John", "--head", 4), "There is no head 4"),
    ],
)
def test_bad_input_gets_one_line(folder_of, arguments, message):
    printed = refusal(arguments[0], folder_of("gpt2"), *arguments[1:])
    assert message in printed
    assert printed.count("\n") == 1


@pytest.mark.parametrize(
    ("name", "message"),
    [("./nowhere/run7", "neither a folder"), (".", "no config.json"), ("~nobody7/x", "neither a folder")],
)
def test_a_wrong_folder_is_named(name, message, tmp_path):
    assert message in refusal("tree", name, cwd=tmp_path)


def test_a_file_saved_on_windows_reads_as_the_typed_text(folder_of, tmp_path):
    saved = "\ufeffJohn\r\ngave\r\n".encode()
    (tmp_path / "text.txt").write_bytes(saved)
    assert as_json("tokens", folder_of("gpt2"), "--file", tmp_path / "text.txt")["decoded"] == "John\ngave"
    assert as_json("tokens", folder_of("gpt2"), "--file", "-", stdin=saved)["decoded"] == "John\ngave"


def test_a_file_in_another_encoding_is_named(folder_of):
    assert "isn't UTF-8" in refusal("tokens", folder_of("gpt2"), "--file", "-", stdin="안녕".encode("cp949"))


def test_escape_sequences_and_markup_stay_text(folder_of):
    printed = command(folder_of("gpt2"), "[bold]\x1b[2J[/]").stdout
    assert "[bold]␛[2J[/]" in printed
    assert "\x1b" not in printed


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_closed_pipe_is_quiet(folder_of, options):
    arguments = [*EXPLORER, "tree", folder_of("gpt2"), "--stored", *options]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
