"""What can go wrong on a server, each with real processes."""

import asyncio
import json
import os
import resource
import signal
import stat
import sys
from pathlib import Path

import psutil
import pytest
from safetensors.torch import load_file, save

from benchmarks.terminal import Terminal
from explorer.service.link import SECONDS_BETWEEN_LOOKS
from tests.support import tiny
from tests.support.programs import EXPLORER, as_json, command, eventually, is_gone, sees, worker_of

pytestmark = pytest.mark.slow

TEXT = "Hello, my dog is cute"
TOKEN = "hf_" + "Ab1" * 12
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits")


def app(model, *arguments, **options):
    return Terminal([*EXPLORER, str(model), *arguments], (120, 30), **options)


def places():
    return list(Path(os.environ["XDG_STATE_HOME"]).glob("*/places/*"))


@pytest.fixture(scope="module")
def slow_model(tmp_path_factory):
    """One block's attention takes several seconds on its long text, in a single operation."""
    folder = tiny.save(tmp_path_factory.mktemp("slow"), "llama", max_position_embeddings=200_000)
    (folder / "long.txt").write_text("the dog " * 40_000)
    return folder


def test_a_worker_that_dies_is_explained_and_reloaded_at_the_same_place(folder_of):
    causes = {
        signal.SIGKILL: "was killed",
        signal.SIGSEGV: "crashed (SIGSEGV)",
        signal.SIGTERM: "told to end (SIGTERM)",
    }
    with app(folder_of("gpt2"), TEXT, "--view", "attention", "--position", "2") as terminal:
        for number, cause in causes.items():
            sees(terminal, "where ·my looks", "ready")
            worker_of(terminal).send_signal(number)
            sees(terminal, cause, TEXT, "token 2", "Press r", without="looks")
            terminal.send("r")
        sees(terminal, "where ·my looks")


def test_a_suspended_worker_is_named_and_the_app_carries_on_once_it_is_resumed(folder_of):
    with app(folder_of("gpt2"), TEXT, "--view", "attention") as terminal:
        terminal.wait_for("importing")
        (worker := worker_of(terminal)).suspend()
        sees(terminal, "is suspended", f"kill -CONT {worker.pid}")
        worker.resume()
        sees(terminal, "looks", "ready", without="suspended")

        worker.suspend()
        terminal.send("]")
        sees(terminal, "is suspended", f"kill -CONT {worker.pid}", "─ layer 0 · head 0")
        worker.resume()
        sees(terminal, "─ layer 1 · head 0", without="suspended")

        worker.suspend()
        terminal.send("]")
        sees(terminal, "is suspended")
        terminal.send("U")
        sees(terminal, "memory is free", without="suspended")
        assert is_gone(worker)


def test_a_long_operation_is_not_taken_for_a_suspension(slow_model):
    with app(slow_model, "--file", str(slow_model / "long.txt"), "--view", "predict") as terminal:
        sees(terminal, "float32", "running")
        worker = worker_of(terminal)
        began = worker.cpu_times().user
        assert eventually(lambda: worker.cpu_times().user > began + 2)
        assert b"suspended" not in terminal.output()


async def test_the_worker_is_looked_at_only_while_the_app_waits_for_it(opened, folder_of, monkeypatch):
    async with opened(folder_of("gpt2"), text=TEXT, view="attention") as user:
        await user.sees("looks", "blank: masked")
        looks = []
        monkeypatch.setattr(user.worker, "suspension", lambda: looks.append(None) or "")
        psutil.Process(user.worker.pid).suspend()
        await asyncio.sleep(3 * SECONDS_BETWEEN_LOOKS)
        assert not looks
        await user.press("right_square_bracket")
        async with asyncio.timeout(30):
            while not looks:
                await asyncio.sleep(0.02)


def test_unloading_ends_the_process_and_the_header_says_what_is_held(folder_of):
    with app(folder_of("gpt2"), TEXT, "--view", "predict") as terminal:
        sees(terminal, "next token after", "cpu float32")
        worker, shown = worker_of(terminal), terminal.screen().partition(" MB")[0].split()[-1]
        assert float(shown) == pytest.approx(worker.memory_info().rss / 1e6, rel=0.1)
        terminal.send("U")
        sees(terminal, "memory is free", TEXT, without="float32")
        assert is_gone(worker)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGHUP, signal.SIGTERM, "dropped"])
def test_the_worker_is_gone_in_two_seconds_even_within_an_operation(slow_model, ending):
    with app(slow_model, "--file", str(slow_model / "long.txt"), "--view", "predict") as terminal:
        sees(terminal, "float32", "running")
        worker = worker_of(terminal)
        began = worker.cpu_times().user
        assert eventually(lambda: worker.cpu_times().user > began + 0.7)
        assert "running" in terminal.screen()
        terminal.hang_up() if ending == "dropped" else terminal.process.send_signal(ending)
        assert eventually(lambda: is_gone(worker), seconds=2)
        terminal.process.wait(5)


@pytest.mark.parametrize("ending", [signal.SIGKILL, "dropped"])
def test_the_picker_resumes_after_a_dropped_connection(folder_of, ending):
    folder = folder_of("gpt2")
    with app(folder.name, cwd=folder.parent) as terminal:
        sees(terminal, "ready")
        terminal.send(f"n{TEXT} 안녕\r3")
        sees(terminal, "looks")
        terminal.send("0ll].T")
        sees(terminal, "token 2 · layer 1 · head 1")
        terminal.settle(0.8 if ending == signal.SIGKILL else 0.1)
        before = terminal.screen().splitlines()[1:]
        terminal.hang_up() if ending == "dropped" else terminal.process.kill()
        terminal.process.wait(5)
    (file,) = places()
    assert (stat.S_IMODE(file.stat().st_mode), stat.S_IMODE(file.parent.stat().st_mode)) == (0o600, 0o700)
    assert json.loads(file.read_text())["format"] == 2
    with Terminal(EXPLORER, (120, 30)) as terminal:
        sees(terminal, "resume", TEXT)
        terminal.send("\r")
        assert eventually(lambda: terminal.screen().splitlines()[1:] == before), terminal.screen()


@pytest.mark.parametrize("home", ["unwritable", "full"])
def test_a_home_that_takes_no_files_stops_nothing(folder_of, tmp_path, home):
    (tmp_path / "file").touch()
    folder = tmp_path / ("file/home" if home == "unwritable" else "home")
    env = dict.fromkeys(("HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"), str(folder))
    limited = ["sh", "-c", 'ulimit -f 16; exec "$@"', "sh"] * (home == "full")
    long_text = TEXT + " the" * 5000
    with Terminal([*limited, *EXPLORER, folder_of("gpt2"), long_text, "--view", "attention"], env=env) as terminal:
        sees(terminal, "looks")
        terminal.send("hq")
        assert terminal.process.wait(20) == 0
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and path.name not in ("file", "recent.json")]


def overwrite_weights(folder, in_place):
    file = folder / "model.safetensors"
    content = save({name: -tensor for name, tensor in load_file(file).items()}, {"format": "pt"})
    if in_place:
        with file.open("r+b") as opened:
            opened.write(content)
    else:
        (folder / "new").write_bytes(content)
        (folder / "new").replace(file)


@pytest.mark.parametrize("in_place", [True, False])
def test_an_overwritten_checkpoint_gives_a_message_and_then_the_new_results(tmp_path, in_place):
    def top():
        return f"{as_json('predict', folder, TEXT)['positions'][0]['candidates'][0]['probability']:.4f}"

    folder = tiny.save(tmp_path, "gpt2")
    with app(folder, TEXT, "--view", "predict") as terminal:
        sees(terminal, "next token after")
        before = terminal.screen()
        overwrite_weights(folder, in_place)
        terminal.send("hl" * in_place)  # with a question to answer, and with none
        sees(terminal, "has changed since", "Press r", without="next token after")
        terminal.send("r")
        expected = top()
        assert expected not in before
        sees(terminal, "next token after", expected)


@on_linux
def test_running_out_of_memory_is_a_message_and_the_model_stays(tmp_path):
    wide = tiny.save(tmp_path, "llama", intermediate_size=40_000, max_position_embeddings=5000)
    with app(wide, TEXT, "--view", "predict") as terminal:
        sees(terminal, "next token after")
        worker = worker_of(terminal)
        worker.rlimit(resource.RLIMIT_AS, (worker.memory_info().vms + (200 << 20), resource.RLIM_INFINITY))
        terminal.paste("the dog " * 2000)
        terminal.send("\r")
        sees(terminal, "isn't enough free memory")
        terminal.send("nJohn went\r")
        sees(terminal, "next token after ·went")
        assert worker_of(terminal) == worker


@pytest.mark.parametrize("victim", ["app", "worker"])
def test_a_download_that_is_killed_leaves_the_cache_usable(folder_of, hub, victim):
    hub.repos["lab/tiny"] = folder_of("gpt2")
    hub.stalled.set()
    with app("lab/tiny", env=hub.env) as terminal:
        assert eventually(lambda: list(hub.cache.rglob("*.incomplete")) and "model.safetensors" in hub.downloads)
        worker = worker_of(terminal)
        (worker if victim == "worker" else terminal.process).kill()
        assert eventually(lambda: is_gone(worker), seconds=2)
    hub.stalled.clear()
    resumed, local = as_json("predict", "lab/tiny", TEXT, env=hub.env), as_json("predict", folder_of("gpt2"), TEXT)
    assert resumed["positions"] == local["positions"]


def test_a_token_never_appears_and_nothing_is_reported_home(folder_of, hub, tmp_path):
    hub.repos["lab/tiny"] = folder_of("gpt2")
    for name in ("config.json", "model.safetensors", "tokenizer.json"):
        (tmp_path / name).write_bytes((folder_of("gpt2") / name).read_bytes())
    config = json.loads((tmp_path / "config.json").read_text()) | {"auto_map": {"AutoConfig": "own.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config | {"model_type": "own"}))
    env = hub.env | {"HF_TOKEN": TOKEN}
    for ending in (
        "raise ValueError(os.environ['HF_TOKEN'])",
        "print(os.environ['HF_TOKEN'], flush=True); os._exit(3)",
    ):
        (tmp_path / "own.py").write_text(f"import os\n{ending}\n")
        with app(tmp_path, "--trust-remote-code", env=env) as terminal:
            sees(terminal, "***", "Press r")
        assert TOKEN.encode() not in terminal.output()
    assert TOKEN not in command("predict", f"https://me:{TOKEN}@huggingface.co/lab/tiny", TEXT, env=env).stderr
    as_json("tokens", "lab/tiny", TEXT, env=env)
    assert hub.requests and all("lab/tiny" in path for _, path in hub.requests)
    assert not any("torch" in agent for agent in hub.agents)


def test_the_apps_own_crash_report_has_no_token_and_leaves_no_worker(folder_of):
    broken = (
        "import os, sys, explorer.app.screen as screen, explorer.__main__ as program\n"
        "screen.MainScreen.action_copy = lambda _: int(os.environ['HF_TOKEN'])\n"
        "program.main()"
    )
    with Terminal([sys.executable, "-c", broken, folder_of("gpt2")], env={"HF_TOKEN": TOKEN}) as terminal:
        sees(terminal, "ready")
        worker = worker_of(terminal)
        terminal.send("y")
        assert terminal.process.wait(20) == 1
        assert eventually(lambda: b"ValueError" in terminal.output() and is_gone(worker), seconds=2)
        assert TOKEN.encode() not in terminal.output()
