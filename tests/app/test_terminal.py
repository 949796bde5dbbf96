"""The app as a real process on a pseudo-terminal."""

import sys
import time
from pathlib import Path

import psutil
import pyte
import pytest

from benchmarks.terminal import Terminal
from tests.support.programs import EXPLORER, eventually

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("moment", ["importing", "ready"])
def test_quitting_leaves_no_process(folder_of, moment):
    with Terminal([*EXPLORER, folder_of("gpt2")]) as terminal:
        terminal.wait_for(moment)
        (worker,) = psutil.Process(terminal.process.pid).children()
        terminal.send("q")
        assert terminal.process.wait(20) == 0
        assert not worker.is_running()


def test_the_files_are_shown_as_provisional_before_transformers_replaces_them(folder_of):
    with Terminal([*EXPLORER, folder_of("gpt2")]) as terminal:
        terminal.wait_for("ready")
        terminal.settle()
        assert 0 < terminal.output().find(b"stored tensors") < terminal.output().find(b"GPT2Block")
        assert "provisional" not in terminal.screen()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_apps_own_process_never_loads_torch(folder_of):
    with Terminal([*EXPLORER, folder_of("gpt2"), "--view", "attention"]) as terminal:
        terminal.wait_for("looks")
        (worker,) = psutil.Process(terminal.process.pid).children()
        loaded = ["libtorch" in Path(f"/proc/{pid}/maps").read_text() for pid in (terminal.process.pid, worker.pid)]
        assert loaded == [False, True]


def test_a_burst_of_keys_is_taken_in_order(folder_of):
    with Terminal([*EXPLORER, folder_of("gpt2")]) as terminal:
        terminal.wait_for("ready")
        terminal.send("ndog\rnquix\x7ft 안녕 dog\x17cat\r2")
        assert eventually(lambda: "  quit 안" in terminal.screen() and "cat" in terminal.screen()), terminal.screen()
        assert "dog" not in terminal.screen()


def test_typed_spaces_and_joiners_that_arent_printable_are_kept(folder_of):
    with Terminal([*EXPLORER, folder_of("gpt2")]) as terminal:
        terminal.wait_for("ready")
        terminal.send("na\xa0b\u3000c\u200cd\r2")
        assert eventually(lambda: "a‹U+00A0›b‹U+3000›c‹U+200C›d" in terminal.screen()), terminal.screen()


def test_a_paste_outside_the_editor_becomes_the_text(folder_of):
    with Terminal([*EXPLORER, folder_of("gpt2")]) as terminal:
        terminal.wait_for("ready")
        terminal.paste("Hello,\rmy dog")
        assert eventually(lambda: "Hello , ↵" in terminal.screen()), terminal.screen()
        assert "Mary" not in terminal.screen()


def test_a_texts_escape_sequences_never_reach_the_terminal(folder_of):
    with Terminal([*EXPLORER, folder_of("gpt2"), "a\x1b]0;title\x07 \x9b2J [/]", "--view", "tokens"]) as terminal:
        terminal.wait_for("ready")
        for key, marker in (("3", "looks"), ("4", "next token")):
            terminal.wait_for(marker, terminal.send(key))
        assert "a␛]0;title␇" in terminal.screen()
        assert b"\x1b]0;title" not in terminal.output()
        assert "\x9b".encode() not in terminal.output()


def test_an_idle_screen_sends_nothing(folder_of):
    with Terminal([*EXPLORER, folder_of("gpt2"), "--view", "attention"]) as terminal:
        terminal.wait_for("looks")
        terminal.wait_for("new line", terminal.send("p"))
        time.sleep(0.5)
        since = time.perf_counter()
        time.sleep(1.2)
        assert terminal.output(since) == b""


def test_a_users_own_modules_are_not_imported_by_the_worker(folder_of, tmp_path):
    for name in ("explorer", "tokenize"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('shadowed')")
    with Terminal([sys.executable, "-P", "-m", "explorer", folder_of("gpt2")], cwd=tmp_path) as terminal:
        assert terminal.wait_for("ready")


def test_partial_updates_leave_the_screen_as_a_full_one_draws_it(folder_of):
    def cells(data):
        screen = pyte.Screen(*terminal.size)
        pyte.ByteStream(screen).feed(data)
        drawn = (cell for y in range(screen.lines) for cell in map(screen.buffer[y].__getitem__, range(screen.columns)))
        return [cell._replace(fg="") if cell.data == " " and not cell.reverse else cell for cell in drawn]

    command = [*EXPLORER, folder_of("gpt2"), "John 안녕하세요 gave 반갑습니다 the bag", "--view", "attention"]
    with Terminal(command, (140, 40)) as terminal:
        terminal.wait_for("looks")
        for keys in ("h", ".", "hh", "g", "j", "f", "s", "a", "h", "T", "h", "T", "hj"):
            terminal.send(keys)
            terminal.settle()
        terminal.settle(1)
        pieced = cells(terminal.output())
        terminal.wait_for("Esc closes", terminal.send("?"))
        terminal.settle()
        closed = terminal.send("?")
        terminal.wait_for("looks", closed)
        terminal.settle(1)
        assert pieced == cells(terminal.output(closed))
