"""Running the product as a user does."""

import json
import os
import subprocess
import sys
import time

import psutil

EXPLORER = [sys.executable, "-m", "explorer"]


def command(*arguments, env=None, stdin=b"", cwd=None):
    done = subprocess.run(
        [*EXPLORER, *map(str, arguments)], input=stdin, capture_output=True, env=os.environ | (env or {}), cwd=cwd
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done


def as_json(*arguments, **options):
    done = command(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def refusal(*arguments, **options):
    """The message for bad input, which must be short and come with exit status 2."""
    done = command(*arguments, **options)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def worker_of(terminal):
    (worker,) = psutil.Process(terminal.process.pid).children()
    return worker


def sees(terminal, *parts, without="earlier text"):
    def is_shown():
        screen = terminal.screen()
        return all(part in screen for part in parts) and without not in screen

    assert eventually(is_shown), f"Never saw {parts}:\n{terminal.screen()}"


def plain(lines):
    return ["".join(segment.text for segment in line) for line in lines]
