"""Input that would be misread, work that would be lost, and endings that would be a traceback."""

import json
import resource
import subprocess
import sys

import pytest

from benchmarks.terminal import Terminal
from tests.support import tiny
from tests.support.programs import EXPLORER, as_json, command, eventually, refusal, sees, worker_of
from tests.support.stand_ins import FAILING_GPU
from tests.support.tiny import SENTENCE

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's devices and limits")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """It is being served, which makes each command quick."""
    folder = tiny.save(tmp_path_factory.mktemp("safeguards"), "gpt2")
    with Terminal([*EXPLORER, "serve", str(folder)]) as server:
        server.wait_for("ready")
        yield folder


@pytest.mark.parametrize("option", ["--pair", "--ablate", "--position"])
def test_an_option_that_takes_one_value_isnt_given_two(model, option):
    assert f"{option} is given more than once" in refusal("predict", model, "a", option, "1", f"{option}=2")


def test_one_that_can_be_repeated_still_can(model):
    assert len(as_json("predict", model, "a", "--track", "a", "--track", "b")["positions"][0]["tracked"]) == 2


def test_a_third_model_isnt_compared_as_a_text(model):
    for third in (model, model / "config.json", "openai-community/gpt2"):
        assert "is a model, and compare takes two" in refusal("compare", model, model, third)
    assert as_json("compare", model, model, "and/or")["answers"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("options", [["--file", "-"], ["--file", "-", "--each-line"], ["--messages", "-"]])
def test_utf_16_without_a_mark_is_refused_by_name(model, encoding, options):
    assert "UTF-16" in refusal("score", model, *options, stdin="\nHello there\n".encode(encoding))


@pytest.fixture
def earlier(tmp_path):
    (file := tmp_path / "results.jsonl").write_text("earlier results\n")
    return file


def each_line(model, file, *more):
    return [*EXPLORER, "predict", str(model), "--file", "-", "--each-line", "--output", str(file), "--force", *more]


def test_an_output_file_is_replaced_only_by_results(model, earlier):
    done = subprocess.run(each_line(model, earlier, "--position", "50"), input=b"one\ntwo", capture_output=True)
    assert (done.returncode, earlier.read_text()) == (2, "earlier results\n") and b"is as it was" in done.stderr
    subprocess.run(each_line(model, earlier), input=b"one\ntwo", check=True)
    assert [json.loads(line)["line"] for line in earlier.read_text().splitlines()] == [1, 2]
    assert list(earlier.parent.iterdir()) == [earlier]


@on_linux
def test_a_disk_that_fills_leaves_the_old_file_and_the_whole_lines_so_far(model, earlier):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    done = subprocess.run(each_line(model, earlier), input=b"John\n" * 50, capture_output=True, preexec_fn=limit)
    assert (done.returncode, earlier.read_text()) == (2, "earlier results\n")
    (partial,) = earlier.parent.glob("*.partial")
    assert partial.name.encode() in done.stderr and b"Can't write" in done.stderr
    assert [json.loads(line)["line"] for line in partial.read_text().splitlines()][:2] == [1, 2]


def test_the_texts_own_file_is_never_the_output(model, earlier):
    with earlier.open() as texts:
        done = subprocess.run(each_line(model, earlier), stdin=texts, capture_output=True, timeout=20)
    assert done.returncode == 2 and b"has the texts" in done.stderr
    with earlier.open("a") as appending:
        arguments = [*EXPLORER, "tokens", model, "--file", earlier, "--each-line"]
        assert subprocess.run(arguments, stdout=appending, timeout=20).returncode == 2
    assert earlier.read_text() == "earlier results\n"


@on_linux
@pytest.mark.parametrize("options", [["a"], ["a", "--each-line"], ["--help"]])
def test_standard_output_on_a_full_disk_is_a_message(model, options):
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        done = subprocess.run([*EXPLORER, "predict", model, *options], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2 and "No space left" in done.stderr and "Traceback" not in done.stderr


def test_deep_nesting_is_a_message(tmp_path):
    (tour := tmp_path / "deep.toml").write_text("title = " + "[" * 5000 + "]" * 5000)
    assert "nested too deeply" in refusal("tour", tour)
    (tmp_path / "config.json").write_text('{"model_type": "gpt2", "x": ' + "[" * 5000 + "]" * 5000 + "}")
    assert "nested too deeply" in refusal("tree", tmp_path)


@pytest.mark.parametrize("option", ["--top", "--position"])
def test_a_huge_number_is_a_message_with_a_server(model, option):
    assert f"{option} is too large" in refusal("predict", model, "a", option, "9" * 23)


def test_a_text_with_too_many_steps_to_list_is_refused_and_can_be_cut(model):
    text = b"xq" * 300_000
    assert "more than 500,000 tokens" in refusal("tokens", model, "--file", "-", "--json", stdin=text)
    assert len(as_json("tokens", model, "--file", "-", "--truncate", stdin=text)["tokens"]) == 64


@pytest.fixture
def failing_gpu(tmp_path):
    """The environment for it, and the file that makes it fail."""
    (tmp_path / "sitecustomize.py").write_text(FAILING_GPU)
    return {"PYTHONPATH": str(tmp_path)}, tmp_path / "trigger"


def test_after_a_cuda_error_the_apps_worker_restarts(folder_of, failing_gpu):
    env, trigger = failing_gpu
    with Terminal([*EXPLORER, str(folder_of("gpt2")), SENTENCE, "--view", "predict"], (100, 30), env=env) as terminal:
        sees(terminal, "next token after ·to")
        first = worker_of(terminal)
        trigger.touch()
        terminal.send("h")
        sees(terminal, "device-side assert", "has been loaded again")
        terminal.send("r")
        sees(terminal, "next token after ·bag")
        assert worker_of(terminal) != first


def test_after_a_cuda_error_a_server_restarts(folder_of, failing_gpu):
    env, trigger = failing_gpu
    with Terminal([*EXPLORER, "serve", str(folder_of("llama"))], env=env) as server:
        server.wait_for("ready")
        trigger.touch()
        assert "The server is restarting" in refusal("predict", folder_of("llama"), SENTENCE)
        assert eventually(lambda: server.output().count(b"It is ready") == 2)
        again = command("predict", folder_of("llama"), SENTENCE)
        assert again.returncode == 0 and "Attached" in again.stderr
