"""A client's end of the socket to a model."""

import socket
import struct
import sys
from contextlib import suppress

from explorer.records.status import Home

SECONDS_BETWEEN_LOOKS = 0.5
"""How often a client that is waiting looks whether the model's process is suspended."""

_GONE = {"server": "The server has ended.", "borrowed": "The program that holds the model has ended."}
_SUSPENDED = {
    "own": "The process that holds the model is suspended. Resume it with `kill -CONT {pid}`.",
    "server": "The server is suspended. Resume it with `fg` in its terminal, or `kill -CONT {pid}`.",
    "borrowed": "The program that holds the model is suspended. Resume it with `kill -CONT {pid}`.",
}
_CREDENTIALS = struct.Struct("3i")  # process, user and group


class Link:
    def __init__(self, connected: socket.socket, home: Home, remark: str = "", pid: int | None = None) -> None:
        """The `remark` tells the user of a server, and whether it is being used. `pid` is the model's process."""
        self.socket, self.home, self.remark, self.pid = connected, home, remark, pid

    def suspension(self) -> str:
        """What to tell the user if the model's process is suspended, and otherwise nothing."""
        return _SUSPENDED[self.home].format(pid=self.pid) if is_suspended(self.pid) else ""

    def stop(self) -> str:
        """Lets the model go. Returns the reason to give if it went by itself."""
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        return _GONE[self.home]


def is_suspended(pid: int | None) -> bool:
    """The system is asked, since from its silence a suspended process can't be told from a long computation."""
    import psutil

    with suppress(psutil.Error):
        return bool(pid) and psutil.Process(pid).status() == psutil.STATUS_STOPPED
    return False


def listening_process(connection: socket.socket) -> int | None:
    """Known before it answers, but only on Linux. 0 for one in another container, whose own id means nothing here."""
    if sys.platform != "linux":
        return None
    return int(_CREDENTIALS.unpack(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size))[0])
