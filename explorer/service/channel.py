"""The model's end of a socket. Sending never waits, so a client that is suspended holds up nobody else."""

import socket
import threading
from collections.abc import Iterator
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from msgspec import DecodeError

from explorer.records import codec
from explorer.service.protocol import read_frame


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.closed = threading.Event()
        self._socket, self._incoming = connection, connection.makefile("rb")
        self._outgoing: SimpleQueue[bytes | None] = SimpleQueue()
        self._sender = threading.Thread(target=self._deliver, daemon=True)
        self._sender.start()

    def messages(self, kind: Any) -> Iterator[Any]:
        """They end when the client has gone."""
        with suppress(EOFError, OSError, DecodeError):
            while True:
                yield codec.unpack(read_frame(self._incoming), kind)
        self.closed.set()
        self.finish()
        self._incoming.close()

    def send(self, framed: bytes) -> None:
        self._outgoing.put(framed)

    def finish(self, patience: float = 0) -> None:
        """Closes, once all that was sent has gone out."""
        self._outgoing.put(None)
        self._sender.join(patience)

    def _deliver(self) -> None:
        with self._socket, suppress(OSError):
            for message in iter(self._outgoing.get, None):
                self._socket.sendall(message)
            # Reading goes on, or a question that crosses our farewell would fail before the client has read that.
            self._socket.shutdown(socket.SHUT_WR)
