"""Starts and stops the worker. It imports little, so that the worker can start before the app has imported."""

import os
import socket
import subprocess
import sys
import tempfile

from explorer.records.questions import ModelSpec
from explorer.worker.protocol import frame

_GRACE_SECONDS = 2
# glibc would hand a run's memory back, and taking it again page by page is a tenth of the next run's time.
# Larger tensors still go back at once, since a long text's would leave holes.
_KEEP_FREED = {"MALLOC_TRIM_THRESHOLD_": str(384 << 20), "MALLOC_MMAP_THRESHOLD_": str(16 << 20)}


class WorkerProcess:
    def __init__(self, spec: ModelSpec) -> None:
        self.socket, theirs = socket.socketpair()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - open for as long as the worker
        with theirs:
            # -P keeps a user's own explorer.py or tokenize.py, in the working folder, from being imported.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "explorer.worker", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                env=_KEEP_FREED | os.environ,
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
            )
        self.socket.sendall(frame(spec))

    @property
    def pid(self) -> int:
        return self._process.pid

    def stop(self) -> str:
        """Returns once the process is gone, with the reason in case it ended by itself."""
        self._process.terminate()
        try:
            status = self._process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            status = self._process.wait()
        if status == -9:
            return "was killed, probably for lack of memory"
        self._log.seek(0)
        last_line = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return f"ended with status {status}" + (f" ({last_line})" if last_line else "")
