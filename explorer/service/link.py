"""A client's end of the socket to a model."""

import socket
from contextlib import suppress

from explorer.records.status import Home

_GONE = {"server": "The server has ended.", "borrowed": "The program that holds the model has ended."}


class Link:
    def __init__(self, connected: socket.socket, home: Home, remark: str = "") -> None:
        """The `remark` tells the user of a server, and whether it is being used."""
        self.socket, self.home, self.remark = connected, home, remark

    def stop(self) -> str:
        """Lets the model go. Returns the reason to give if it went by itself."""
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        return _GONE[self.home]
