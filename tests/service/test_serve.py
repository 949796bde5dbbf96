"""`explorer serve`, with real processes."""

import json
import shutil
import signal
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

import explorer
from benchmarks.terminal import Terminal
from tests.support import tiny
from tests.support.programs import EXPLORER, as_json, command, eventually, refusal, sees
from tests.support.tiny import SENTENCE

ATTACHED = "Attached to the server"


@contextmanager
def serving(model, *options, **more):
    with Terminal([*EXPLORER, "serve", str(model), *options], **more) as server:
        server.wait_for("ready")
        yield server


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tiny.save(tmp_path_factory.mktemp("served"), "llama", max_position_embeddings=20_000, eos_token_id=None)
    with serving(folder) as server:
        yield folder, server


def top_logit(record):
    return record["positions"][0]["candidates"][0]["logit"]


def expected_logit(folder, text, **options):
    return pytest.approx(float(explorer.load(folder).run(text, **options).logits()[-1].max()), abs=1e-5)


def socket_of(server):
    return Path(server.screen().partition(" at ")[2].split()[0].rstrip("."))


def test_a_served_comparisons_command_names_the_clients_model(served, tmp_path):
    other = tiny.save(tmp_path / "other", "llama")
    assert as_json("compare", served[0], "other", cwd=tmp_path)["provenance"]["command"].endswith(f" {other}")


def test_commands_attach_and_print_what_they_would_alone(served, tmp_path):
    folder, _ = served
    other = tiny.save(tmp_path / "other", "llama", intermediate_size=40)
    for arguments in (["lens", folder, SENTENCE, "--track", " Mary"], ["compare", folder, other.name, SENTENCE]):
        attached = command(*arguments, cwd=tmp_path)
        alone = command(*arguments, cwd=tmp_path, env={"EXPLORER_SOCKETS": str(tmp_path / "none")})
        assert ATTACHED in attached.stderr and ATTACHED not in alone.stderr
        assert attached.stdout.replace(str(other), other.name).split("\n")[4:] == alone.stdout.split("\n")[4:] != []


@pytest.mark.parametrize(
    ("arguments", "field"),
    [
        (["tree"], "tensors"),
        (["tokens", SENTENCE, "--embedding"], "embedding"),
        (["attention", "--file", "-", "--mean"], "weights"),
        (["attention", SENTENCE, "--arithmetic"], "steps"),
        (["heads", "--repeated", "--sort", "induction"], "heads"),
        (["score", SENTENCE], "surprisal"),
        (["score", SENTENCE, "--ending", " Mary"], "endings"),
        (["generate", SENTENCE, "--max-new-tokens", "3", "--top-k", "4"], "steps"),
        (["causes", SENTENCE, "--method", "ablation"], "effects"),
        (["causes", "--prompts", "-"], "effects"),
    ],
)
def test_every_command_is_served(served, arguments, field):
    stdin = b'{"text": "John went", "target": " to"}'
    assert as_json(arguments[0], served[0], *arguments[1:], stdin=stdin)[field]


def test_bad_input_is_refused_as_it_would_be_alone(served):
    assert "no layer 9" in refusal("attention", served[0], SENTENCE, "--layer", "9")
    assert "being served already" in refusal("serve", served[0])
    assert "--idle" in refusal("serve", served[0], "--idle", "nan")


def test_a_command_piped_into_head_is_quiet(served):
    arguments = [*EXPLORER, "attention", served[0], "the dog " * 200, "--json"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as program:
        program.stdout.read(10)
        program.stdout.close()
        assert program.stderr.read().count(b"\n") == 1  # that it has attached
    assert program.returncode == 128 + signal.SIGPIPE


def test_only_its_owner_can_reach_it_and_only_by_a_unix_socket(served):
    path = socket_of(served[1])
    assert (stat.S_IMODE(path.stat().st_mode), stat.S_IMODE(path.parent.stat().st_mode)) == (0o600, 0o700)
    assert psutil.Process(served[1].process.pid).net_connections("inet") == []


def test_a_folder_that_others_can_write_to_is_not_used(served, tmp_path):
    open_to_all = tmp_path / "open"
    open_to_all.mkdir()
    open_to_all.chmod(0o777)
    (open_to_all / socket_of(served[1]).name).symlink_to(socket_of(served[1]))
    env = {"EXPLORER_SOCKETS": str(open_to_all)}
    assert ATTACHED not in command("tokens", served[0], SENTENCE, env=env).stderr
    assert "others can reach" in refusal("serve", served[0], env=env)


def test_other_options_or_another_version_load_for_themselves(served, tmp_path):
    assert ATTACHED not in command("tokens", served[0], SENTENCE, "--dtype", "bfloat16").stderr
    shutil.copytree(Path(explorer.__file__).parent, tmp_path / "explorer")
    (tmp_path / "explorer" / "errors.py").touch()
    done = command("tokens", served[0], SENTENCE, cwd=tmp_path)
    assert done.returncode == 0 and "another version" in done.stderr and ATTACHED not in done.stderr


def test_clients_keep_their_own_texts_and_ablations(served):
    folder, _ = served
    cases = [(SENTENCE, ""), (SENTENCE, "0.1,2.3"), ("Hello, my dog", "1.0"), ("Hello, my dog", "")] * 2
    sweep = [*EXPLORER, "causes", folder, "the dog " * 300, "--method", "ablation", "--ablate", "1.1"]
    with (
        subprocess.Popen(sweep, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as sweeping,
        Terminal([*EXPLORER, folder, SENTENCE, "--view", "predict", "--ablate", "2.2"], (120, 30)) as app,
        ThreadPoolExecutor(4) as pool,
    ):
        found = list(pool.map(lambda case: top_logit(as_json("predict", folder, case[0], "--ablate", case[1])), cases))
        own = explorer.load(folder).run(SENTENCE, ablate="2.2").predict().positions[0].candidates[0]
        sees(app, "served", ATTACHED, "off: 2.2", f"{own.probability:.4f}")
        assert app.pids() == [app.process.pid]
    assert sweeping.returncode == 0
    assert found == [expected_logit(folder, text, ablate=off) for text, off in cases]


def test_a_client_that_is_interrupted_frees_the_server(served):
    folder, server = served
    endless = [*EXPLORER, "generate", folder, SENTENCE, "--max-new-tokens", "19000"]
    with Terminal(endless) as client:
        client.wait_for("generating")
        client.send("\x03")
        assert client.process.wait(5) == 130
    assert eventually(lambda: psutil.Process(server.process.pid).cpu_percent(0.2) < 5, seconds=5)


def test_others_are_answered_while_one_client_generates(served):
    folder, _ = served
    with Terminal([*EXPLORER, "generate", folder, SENTENCE, "--max-new-tokens", "19000", "--ablate", "0.1"]) as client:
        client.wait_for("generating")
        assert as_json("tokens", folder, "Hello")["input_ids"]
        assert top_logit(as_json("predict", folder, SENTENCE)) == expected_logit(folder, SENTENCE)
        written = as_json("generate", folder, "Hello", "--max-new-tokens", "40")["text"]
        assert client.process.poll() is None
    assert written == explorer.load(folder).run("Hello").generate(40).text


def test_changed_files_are_loaded_anew_and_attached_apps_are_told(tmp_path):
    run = tmp_path / "run"
    first = tiny.save(run / "checkpoint-1", "llama")
    with serving(run), Terminal([*EXPLORER, run, SENTENCE, "--view", "predict"], (120, 30)) as app:
        sees(app, "next token after", "served")
        tiny.save(first, "llama", intermediate_size=40)
        sees(app, "has changed since", "Press r")
        assert top_logit(as_json("predict", run, SENTENCE)) == expected_logit(first, SENTENCE)
        app.send("r")
        sees(app, "next token after", "served")
        later = tiny.save(run / "checkpoint-2", "llama", intermediate_size=56)
        assert top_logit(as_json("predict", run, SENTENCE)) == expected_logit(later, SENTENCE)
        sees(app, "have changed since")


def test_a_killed_or_suspended_server_is_passed_over_and_can_be_started_again(tmp_path):
    folder = tiny.save(tmp_path, "llama")
    with serving(folder) as server, Terminal([*EXPLORER, folder, SENTENCE, "--view", "predict"], (120, 30)) as app:
        sees(app, "next token after", "served")
        server.process.send_signal(signal.SIGSTOP)
        alone = command("tokens", folder, SENTENCE)
        assert alone.returncode == 0 and "suspended" in alone.stderr and "isn't used" in alone.stderr
        server.process.kill()
        sees(app, "The server has ended", SENTENCE)
        assert (left := socket_of(server)).exists()
        app.send("r")
        sees(app, "next token after", without="served")
    with serving(folder) as server:
        assert ATTACHED in command("tokens", folder, SENTENCE).stderr
        server.send("\x03")
        assert server.process.wait(5) == 0 and not left.exists()


def test_an_app_and_a_command_say_that_their_server_is_suspended_and_then_carry_on(tmp_path):
    folder = tiny.save(tmp_path, "llama", max_position_embeddings=20_000, eos_token_id=None)
    generate = [*EXPLORER, "generate", folder, SENTENCE, "--max-new-tokens", "1500", "--json"]
    with (
        serving(folder) as server,
        Terminal([*EXPLORER, folder, SENTENCE, "--view", "attention"], (120, 30)) as app,
    ):
        sees(app, "looks", "served")
        advice = f"`fg` in its terminal, or `kill -CONT {server.process.pid}`"
        with subprocess.Popen(generate, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as client:
            assert ATTACHED in client.stderr.readline()
            server.process.send_signal(signal.SIGSTOP)
            try:
                app.send("]")
                sees(app, "The server is suspended", advice)
                assert advice in client.stderr.readline()
            finally:
                server.process.send_signal(signal.SIGCONT)
            printed, said = client.communicate()
        assert len(json.loads(printed)["steps"]) == 1500 and "suspended" not in said
        sees(app, "─ layer 1 · head 0", without="suspended")


def test_it_ends_when_idle_and_not_while_an_app_is_attached(tmp_path):
    folder = tiny.save(tmp_path, "llama")
    with Terminal([*EXPLORER, "serve", folder, "--idle", "0.02"]) as server:
        server.wait_for("importing")
        with Terminal([*EXPLORER, folder], (120, 30)) as app:
            sees(app, "served", "ready")
            with pytest.raises(subprocess.TimeoutExpired):
                server.process.wait(2)
        assert server.process.wait(10) == 0
        sees(server, "No client")


def test_it_outlives_its_files_being_cut_short_or_deleted(tmp_path):
    folder = tiny.save(tmp_path / "model", "llama", max_position_embeddings=20_000, eos_token_id=None)
    weights = (folder / "model.safetensors").read_bytes()
    with serving(folder) as server:
        with Terminal([*EXPLORER, "generate", folder, SENTENCE, "--max-new-tokens", "300"]) as client:
            client.wait_for("generating")
            (folder / "model.safetensors").write_bytes(b"")
            sees(client, "was overwritten")
        (folder / "model.safetensors").write_bytes(weights)
        with Terminal([*EXPLORER, folder, SENTENCE, "--view", "predict"], (120, 30)) as app:
            sees(app, "next token after", "served")
            (folder / "config.json").chmod(0o664)
            shutil.rmtree(folder)
            assert "neither a folder" in refusal("predict", folder, SENTENCE)
            app.send("nJohn went\r")
            sees(app, "next token after ·went", "served")
        assert server.process.poll() is None
