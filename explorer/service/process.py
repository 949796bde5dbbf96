"""Starts and stops the worker. It imports little, so that the worker can start before the app has imported."""

import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress

from explorer.records.inputs import ModelSpec
from explorer.redaction import redacted
from explorer.service.link import Link
from explorer.service.protocol import frame

_GRACE_SECONDS = 1
_CAUSES = {
    signal.SIGKILL: "was killed, probably for lack of memory",
    signal.SIGBUS: "crashed (SIGBUS), probably because a weights file was overwritten",
}


class WorkerProcess(Link):
    def __init__(self, spec: ModelSpec, remark: str = "") -> None:
        ours, theirs = socket.socketpair()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - open for as long as the worker
        with theirs:
            # -P keeps a user's own explorer.py or tokenize.py, in the working folder, from being imported.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "explorer.service", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
            )
        super().__init__(ours, "own", remark, self._process.pid)
        self.socket.sendall(frame(spec))

    def stop(self) -> str:
        """Returns once the process is gone."""
        self._process.terminate()
        self._process.send_signal(signal.SIGCONT)  # one that is suspended couldn't clean up
        try:
            status = self._process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            status = self._process.wait()
        return f"The process that holds the model {self._cause(status)}."

    def _cause(self, status: int) -> str:
        with suppress(ValueError):
            if status < 0:
                return _CAUSES.get(number := signal.Signals(-status), f"crashed ({number.name})")
            return f"was told to end ({signal.Signals(status - 128).name})"
        self._log.seek(0)
        last_line = redacted(self._log.read().decode(errors="replace")).strip().rpartition("\n")[2]
        return f"ended with status {status}" + (f" ({last_line})" if last_line else "")
