"""A program in a pseudo-terminal, with the arrival time of everything that it writes."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import threading
import time
from contextlib import suppress

import psutil
import pyte

_SAME_FRAME_SECONDS = 0.002
# The app ends each update by resetting the colours and placing the cursor.
_FRAME = re.compile(rb".*?\x1b\[0m\x1b\[\d+;\d+H", re.DOTALL)
_NOT_INHERITED = ("COLUMNS", "LINES", "NO_COLOR", "TMUX", "STY")


def _take_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class Terminal:
    def __init__(self, command, size=(200, 50), env=None, cwd=None):
        self.size = size
        self.chunks = []  # (time, bytes)
        self._screen, self._fed, self._is_hanging_up = pyte.Screen(*size), 0, False
        self._stream = pyte.ByteStream(self._screen)
        self._arrived = threading.Condition()
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
        inherited = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
        environment = inherited | {"TERM": "xterm-256color", "COLORTERM": "truecolor"} | (env or {})
        self.started = time.perf_counter()
        self.process = subprocess.Popen(
            command,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env=environment,
            cwd=cwd,
            start_new_session=True,
            preexec_fn=_take_terminal,
        )
        os.close(slave)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self.hang_up()
        os.close(self._master)

    def _read(self):
        with suppress(OSError):
            while not self._is_hanging_up:
                if not select.select([self._master], [], [], 0.05)[0]:
                    continue
                if not (data := os.read(self._master, 1 << 20)):
                    return
                with self._arrived:
                    self.chunks.append((time.perf_counter(), data))
                    self._arrived.notify_all()

    def pids(self):
        return [self.process.pid, *(child.pid for child in psutil.Process(self.process.pid).children())]

    def send(self, keys):
        """Returns the time at which they were sent."""
        sent, data = time.perf_counter(), keys.encode()
        while data:
            data = data[os.write(self._master, data) :]
        return sent

    def paste(self, text):
        return self.send(f"\x1b[200~{text}\x1b[201~")

    def output(self, since=0.0):
        return b"".join(data for at, data in self.chunks if at >= since)

    def wait_for(self, marker, since=0.0, timeout=60):
        """The time at which the frame that has this text had fully arrived."""
        wanted = marker.encode()
        with self._arrived:
            if not self._arrived.wait_for(lambda: wanted in self.output(since), timeout):
                raise TimeoutError(f"{marker!r} never appeared. The screen:\n{self.screen()}")
        time.sleep(2 * _SAME_FRAME_SECONDS)
        seen, end = b"", None
        for at, data in self.chunks:
            if end is not None and at - end > _SAME_FRAME_SECONDS:
                break
            if at >= since:
                seen += data
                end = at if wanted in seen else None
        return end

    def wait_until_ready(self):
        """Until the worker has nothing left to do."""
        self.settle(1)
        while "ready" not in self.screen():
            self.settle(0.5)

    def settle(self, quiet=0.25, timeout=120):
        """Waits until nothing has been written for a while."""
        deadline = time.monotonic() + timeout
        with self._arrived:
            while self._arrived.wait(quiet):
                if time.monotonic() > deadline:
                    raise TimeoutError(f"It never stopped writing. The screen:\n{self.screen()}")

    def screen(self):
        """What a user would see now."""
        return "\n".join(line.rstrip() for line in self.emulated().display).rstrip()

    def emulated(self):
        fresh = self.chunks[self._fed :]
        self._fed += len(fresh)
        self._stream.feed(b"".join(data for _, data in fresh))
        return self._screen

    def frames(self):
        """Replays the app's output: when each update had fully arrived, and the screen after it."""
        screen, rest = pyte.Screen(*self.size), b""
        stream = pyte.ByteStream(screen)
        for at, data in self.chunks:
            rest += data
            while frame := _FRAME.match(rest):
                stream.feed(frame[0])
                rest = rest[frame.end() :]
                yield at, screen

    def resize(self, width, height):
        self.emulated().resize(height, width)
        self.size = width, height
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", height, width, 0, 0))

    def hang_up(self):
        """As a dropped connection does. The reader must let go of the terminal too."""
        self._is_hanging_up = True
        self._reader.join()
        os.close(self._master)
        self._master = os.open(os.devnull, os.O_RDWR)
