"""Running the product as a user does."""

import json
import os
import re
import subprocess
import sys
import time
from itertools import zip_longest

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
    while not (holds := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return holds


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def worker_of(terminal):
    (worker,) = psutil.Process(terminal.process.pid).children()
    return worker


def sees(terminal, *parts, without="earlier text"):
    assert eventually(lambda: shows(terminal.screen(), parts, without)), f"Never saw {parts}:\n{terminal.screen()}"


def shows(screen, parts, without):
    """Wherever a message has wrapped, which depends on the length of any path in it."""
    texts = [screen, *_unwrapped(screen)]
    return all(any(part in text for text in texts) for part in parts) and not any(without in text for text in texts)


def _unwrapped(screen):
    """Each column of panels as one line, joined with a space and, for a word that was too long, without."""
    rows = [re.split("││|╮╭|╯╰", line) for line in screen.splitlines()]
    columns = zip_longest(*rows, fillvalue="")
    return [joint.join(cell.strip("│ ") for cell in column) for column in columns for joint in (" ", "")]


def plain(lines):
    return ["".join(segment.text for segment in line) for line in lines]
