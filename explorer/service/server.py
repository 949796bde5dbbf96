"""`explorer serve`: holds one model for any number of apps and commands."""

import fcntl
import gc
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from explorer.errors import ExplorerError
from explorer.records.inputs import ModelSpec
from explorer.service import address
from explorer.service.attaching import GREETING
from explorer.service.channel import Channel
from explorer.service.connection import Connection
from explorer.service.host import Host
from explorer.service.process_setup import give_memory_back
from explorer.service.protocol import Hello, News

_FAREWELL_SECONDS = 0.5
_RESTARTING = "The server is restarting."


class Server:
    def __init__(self, spec: ModelSpec, tell: Callable[[News], None]) -> None:
        self._spec, self._tell = spec, tell
        self._greeting = GREETING.format(build=address.build(), pid=os.getpid()).encode()
        self._host = Host(_RESTARTING, is_shared=True)
        self._channels: set[Channel] = set()
        self._changed = threading.Condition()

    @property
    def must_restart(self) -> bool:
        return self._host.is_device_lost

    def run(self, idle_seconds: float | None) -> None:
        """Until no client has been there for that long, or it `must_restart`. Clients can attach while it loads."""
        with _listening(self._spec) as listener:
            threading.Thread(target=self._accept, args=[listener], daemon=True).start()
            try:
                self._open(first := self._host)
                if first.failure and first is self._host:
                    raise ExplorerError(first.failure.message)
                del first
                while self._wait_for_work(idle_seconds):
                    self._open(self._host)
            finally:
                if not self.must_restart:
                    self._host.close("The server has ended.")
                deadline = time.monotonic() + _FAREWELL_SECONDS
                for channel in list(self._channels):
                    channel.finish(max(deadline - time.monotonic(), 0))

    def _open(self, host: Host) -> None:
        gc.unfreeze()
        give_memory_back()
        host.download_allowed.set()
        with host.telling(self._tell):
            host.open(self._spec)
        gc.freeze()
        gc.enable()

    def _wait_for_work(self, idle_seconds: float | None) -> bool:
        """False when it has been idle for long enough, or must restart."""
        with self._changed:
            while self._host.settled.is_set():
                if self.must_restart:
                    return False
                if not self._changed.wait(None if self._channels else idle_seconds) and not self._channels:
                    return False
        return True

    def _accept(self, listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[listener.accept()[0]], daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        if self._host.has_lost_its_files():  # those who are attached keep the only copy, and this client finds out why
            connection.close()
            return
        with suppress(OSError):
            connection.sendall(self._greeting)
        channel = Channel(connection)
        if (hello := next(channel.messages(Hello), None)) is None:
            return
        folder = Path(os.fsdecode(hello.folder))
        with self._admitted(channel) as host:
            # A command goes on with the weights that it began with, of which the server has its own copy.
            client = Connection(host, channel, folder, watches_files=not hello.is_command)
            client.serve(first=partial(client.anticipate, hello.first_run))

    @contextmanager
    def _admitted(self, channel: Channel) -> Iterator[Host]:
        """Changed files are loaded only for a client that wants them, since until then they may change again."""
        with self._changed:
            if self._host.is_outdated() and not self.must_restart:
                self._host.close("The model's files have changed since it was opened.")
                self._host = Host(_RESTARTING, is_shared=True)
            host = self._host
            self._channels.add(channel)
            self._changed.notify()
        try:
            yield host
        finally:
            channel.finish(_FAREWELL_SECONDS)  # or a restart could come before its farewell has gone out
            with self._changed:
                self._channels.discard(channel)
                self._changed.notify()


@contextmanager
def _listening(spec: ModelSpec) -> Iterator[socket.socket]:
    path = address.socket_for(spec)
    with ExitStack() as stack:
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not address.is_private(path.parent):
                raise PermissionError("others can reach that folder, or it is theirs")
            # The system drops the lock of a server that was killed, so whoever gets it may replace the socket.
            fcntl.flock(stack.enter_context(path.with_suffix(".lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink(missing_ok=True)
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(str(path))
            stack.callback(path.unlink, missing_ok=True)
            path.chmod(0o600)
            listener.listen()
        except BlockingIOError as error:
            raise ExplorerError(f"{spec.name} is being served already, with these options.") from error
        except OSError as error:
            raise ExplorerError(
                f"Can't make a socket in {path.parent}: {error.strerror or error}. "
                "Set EXPLORER_SOCKETS to a short path of a folder that only you can read."
            ) from error
        yield listener
